#pragma once

#include <functional>

#include "model/history.h"

namespace inquest {

// Finds the gaps that only the stored history can show, where a source's time does not go on from where it was:
// a restart within a second, which leaves no second without a word, and time that passes twice.
class Seams {
public:
    Seams(const History& history, std::string host) : history_(history), host_(std::move(host)) {}

    // Call it before `frames` are stored. If they begin at a seam, `store` gets a frame with only its gaps.
    void note(std::span<const Frame> frames, const std::function<void(const Frame&)>& store);

private:
    void add_gaps(Frame& note, const Coverage& first, bool restarted) const;

    const History& history_;
    std::string host_;
    std::map<std::string, Seconds> reached_;  // By source.
};

}  // namespace inquest
