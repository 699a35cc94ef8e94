#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/frame.h"

namespace inquest {

// A user's or a pod's name follows its first rows by a frame or so, and a counter cannot be renamed afterwards.
// So rows under a provisional name wait here for a moment.
class PendingNames {
public:
    // `sums` are rows of `frame`. Returns those of them, and of earlier ones, that can be counted now.
    std::vector<Rows> pass(const std::string& host, const Frame& frame, const std::vector<Rows>& sums);

private:
    struct Waiting {
        Seconds frame_end;
        Rows rows;
    };

    void release_those_of_silent_hosts(std::vector<Rows>& ready, Seconds now);

    std::map<std::string, std::vector<Waiting>> by_host_;
    Seconds swept_at_ = 0;
};

}  // namespace inquest
