#pragma once

#include "io/capture/tally.h"

struct block_bpf;

namespace inquest {

// block.bpf.c, loaded and attached.
class BlockProbe {
public:
    // An empty `cgroup` is the whole host.
    BlockProbe(const std::string& protocol, const std::string& cgroup, std::int64_t slow_request_ns);

    Tally& tally() { return tally_; }

    // Most queues note when they issue a request. The first that does not costs all of them one more hook.
    void time_issues_if_needed();

private:
    static void destroy(block_bpf* skeleton);

    Handle<block_bpf, destroy> skeleton_;
    Tally tally_;
    std::vector<BpfLink> links_;
    BpfLink issues_;
};

}  // namespace inquest
