#pragma once

#include "core/history.h"

namespace inquest {

// Finds the time that passes twice after the clock was set back, which only the stored history can show.
class RepeatedTime {
public:
    RepeatedTime(const History& history, std::string host) : history_(history), host_(std::move(host)) {}

    // Call it before `frames` are stored. If they begin in time that passes twice, it puts a frame with only its gaps
    // before them.
    void note(std::vector<Frame>& frames);

private:
    void add_gaps(Frame& note, const Coverage& first) const;

    const History& history_;
    std::string host_;
    std::map<std::string, Seconds> reached_;  // By source.
};

}  // namespace inquest
