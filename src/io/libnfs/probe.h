#pragma once

#include "io/capture/tally.h"
#include "io/libnfs/libnfs_abi.h"

struct libnfs_bpf;

namespace inquest {

// libnfs.bpf.c, loaded.
class LibnfsProbe {
public:
    // An empty `cgroup` is the whole host.
    LibnfsProbe(const std::string& protocol, const std::string& cgroup);

    Tally& tally() { return tally_; }
    libnfs_state& state() const;

    // Hooks one file of libnfs.so.13, in every process. Any thread may call it.
    std::vector<BpfLink> hook(const std::string& library) const;

    // The hook on tcp_sendmsg costs every sender a little, so it goes when libnfs has long been idle.
    void time_sends(bool is_wanted);

private:
    static void destroy(libnfs_bpf* skeleton);

    Handle<libnfs_bpf, destroy> skeleton_;
    Tally tally_;
    BpfLink sends_;
};

}  // namespace inquest
