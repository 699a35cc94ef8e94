#pragma once

#include <optional>

#include "tui/dashboard.h"

struct screen;

namespace inquest {

// Owns the terminal while it lasts, and leaves it as it was.
class Terminal {
public:
    // True if input and output are a terminal that can be drawn on.
    static bool is_there();

    Terminal();
    ~Terminal();
    Terminal(const Terminal&) = delete;

    // Nothing if no key is waiting.
    std::optional<char32_t> read_key();
    void draw(Dashboard& dashboard);

private:
    ::screen* screen_ = nullptr;
};

}  // namespace inquest
