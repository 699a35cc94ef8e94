// What makes a probe one of the storage protocols.
#pragma once

#include "io/model/settings.h"
#include "module/module.h"

struct bpf_map;

namespace inquest {

struct Protocol {
    std::string name;
    std::string subject;  // In `doctor`.

    // An empty `cgroup` is the whole host. The source covers io::source_of(name).
    std::function<std::unique_ptr<ReloadableSource>(const Config& config, const std::string& cgroup)> make;

    // Makes its name known to the readers of [capture] and [[sla]], which come later.
    void offer(Config& config) const;

    std::vector<SourceMaker> sources(const Config& config, const SourcePlan& plan) const;
    Checks checks(const Config& config, const SourcePlan& plan) const;
};

template <const Protocol& (*protocol)()>
Module protocol_module() {
    return {.sections = {{{}, [](const Section&, Config& config) { protocol().offer(config); }}},
            .sources = {[](const Config& config, const SourcePlan& plan) { return protocol().sources(config, plan); }},
            .checks = {[](const Config& config, const SourcePlan& plan) { return protocol().checks(config, plan); }}};
}

// What `[capture] PROTOCOL` says, if anything.
std::optional<bool> capture_choice(const Config& config, const std::string& protocol);

// Empty for the root, as a DaemonSet passes it: that is the whole host, and kernel workers are in it too.
std::string confining_cgroup(const std::string& directory);

// Lets the probe's `watched_cgroup` map name that cgroup, unless it is empty.
void confine(const bpf_map* watched_cgroup, const std::string& cgroup);

// Refuses a kernel whose BPF is older than Linux 5.12's. `what` is "NFS and RPC tracing".
void require_atomic_exchange(std::string_view what);

}  // namespace inquest
