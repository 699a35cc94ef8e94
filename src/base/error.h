#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace inquest {

// A failure an operator can act on: what we tried, why it failed, what to do next.
class Error : public std::runtime_error {
public:
    enum class Kind { failed, bad_input };

    explicit Error(const std::string& what, std::string advice = {}, Kind kind = Kind::failed)
        : std::runtime_error(what), advice_(std::move(advice)), kind_(kind) {}

    const std::string& advice() const { return advice_; }
    bool is_bad_input() const { return kind_ == Kind::bad_input; }

private:
    std::string advice_;
    Kind kind_;
};

// The caller's fault: exit status 2, or HTTP 400.
Error bad_input(const std::string& what, std::string advice = {});

// "cannot ATTEMPT: the system's reason".
Error system_error(std::string_view attempt, int code = errno, std::string advice = {});

}  // namespace inquest
