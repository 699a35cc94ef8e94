#pragma once

#include <string>
#include <vector>

namespace inquest {

// One line of `inquest doctor`.
struct Check {
    enum class Status { ok, limited, failed };

    std::string subject;
    Status status = Status::ok;
    std::string detail;  // What was found and, unless all is well, what is lost.
    std::string advice;
};

using Checks = std::vector<Check>;

}  // namespace inquest
