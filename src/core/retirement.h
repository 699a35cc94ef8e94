// When a host that reports nothing is not expected to, so that its silence is no gap.
#pragma once

#include <map>

#include "core/gaps.h"
#include "core/history.h"

namespace inquest {

constexpr std::string_view kRetiredRecords = "retired";

// For how long a host that never came back is still expected: after it announced its stop, and after it did not.
constexpr Seconds kStoppedRetiresAfter = kDay;
constexpr Seconds kSilentRetiresAfter = 7 * kDay;

// A host is retired while another name reports its addresses, once somebody has said so, and after a long absence.
// A host that took its addresses over from another is not expected before its first report either.
class Retirements {
public:
    Retirements() = default;

    // `coverage` is what the history has for `range`, of the sources by which hosts count as present.
    Retirements(const History& history, const std::vector<Coverage>& coverage, TimeRange range, Seconds now);

    bool contains(std::string_view host, TimeRange range) const;

    // Since when nothing but the length of its silence says that a host is gone. It may still run, without its agent.
    const std::map<std::string, Seconds, std::less<>>& lapsed() const { return lapsed_; }

    // As `find_gaps`, without the time in which a host was retired. Time that nobody watched is a gap all the same.
    std::vector<Gap> gaps(const std::vector<Coverage>& coverage, std::string_view source, TimeRange range,
                          Seconds now) const;

private:
    std::multimap<std::string, TimeRange, std::less<>> retired_;
    std::map<std::string, Seconds, std::less<>> lapsed_;
};

// The gaps of `source` (a glob) for the hosts that were expected to report it.
std::vector<Gap> expected_gaps(const History& history, std::string_view source, TimeRange range, Seconds now);

// The record that retires a host from its last report on, until it reports again.
// A host that is unknown or still reporting is bad input.
Record retirement_of(const History& history, const std::string& host, Seconds now);

}  // namespace inquest
