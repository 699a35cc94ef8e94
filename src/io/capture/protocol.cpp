#include "io/capture/protocol.h"

#include <fmt/core.h>

#include "bpf/handles.h"
#include "bpf/kernel.h"
#include "io/model/protocols.h"
#include "traffic/model/settings.h"

namespace inquest {
namespace {

bool has_atomic_exchange() {
    constexpr std::array<bpf_insn, 4> kProgram{{
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .src_reg = BPF_REG_0, .off = -8},
        {.code = BPF_STX | BPF_ATOMIC | BPF_DW,
         .dst_reg = BPF_REG_10,
         .src_reg = BPF_REG_0,
         .off = -8,
         .imm = BPF_XCHG},
        {.code = BPF_JMP | BPF_EXIT},
    }};
    const Fd loaded(
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, nullptr, "GPL", kProgram.data(), kProgram.size(), nullptr));
    return loaded || errno != EINVAL;
}

bool is_wanted(const std::string& protocol, const Config& config, const SourcePlan& plan) {
    return plan.capture && capture_choice(config, protocol).value_or(confining_cgroup(plan.cgroup).empty());
}

}  // namespace

void Protocol::offer(Config& config) const {
    config.edit<io::Protocols>().names.push_back(name);
    config.edit<CaptureConfig>().other_sources[name];
}

std::vector<SourceMaker> Protocol::sources(const Config& config, const SourcePlan& plan) const {
    if (!is_wanted(name, config, plan)) {
        return {};
    }
    return {{.name = io::source_of(name),
             .settings = config.fingerprint({"capture", "nfs", "rpc"}),
             .make = [maker = make, config, cgroup = confining_cgroup(plan.cgroup)] { return maker(config, cgroup); }}};
}

Checks Protocol::checks(const Config& config, const SourcePlan& plan) const {
    try {
        if (!is_wanted(name, config, plan)) {
            return {};
        }
        Tick tick{.range = {0, 1}, .last = true};
        make(config, confining_cgroup(plan.cgroup))->collect(tick);
        const auto& problem = tick.frame().coverage.at(0).problem;
        return {problem.empty() ? Check{subject, Check::Status::ok, "no request goes unseen"}
                                : Check{subject, Check::Status::limited, problem}};
    } catch (const Error& error) {
        return {{subject, Check::Status::limited, error.what(), error.advice()}};
    }
}

std::optional<bool> capture_choice(const Config& config, const std::string& protocol) {
    const auto& chosen = config.get<CaptureConfig>().other_sources;
    const auto found = chosen.find(protocol);
    return found == chosen.end() ? std::nullopt : found->second;
}

std::string confining_cgroup(const std::string& directory) {
    constexpr std::uint64_t kRootId = 1;
    return directory.empty() || cgroup_id(open_cgroup(directory)) == kRootId ? "" : directory;
}

void confine(const bpf_map* watched_cgroup, const std::string& cgroup) {
    if (cgroup.empty()) {
        return;
    }
    const Fd directory = open_cgroup(cgroup);
    const __u32 first = 0;
    const int fd = directory.get();
    if (const int status = bpf_map_update_elem(bpf_map__fd(watched_cgroup), &first, &fd, BPF_ANY); status < 0) {
        throw bpf_error("confine a probe to " + cgroup, -status);
    }
}

void require_atomic_exchange(std::string_view what) {
    if (!has_atomic_exchange()) {
        throw Error(fmt::format("this kernel's BPF has no atomic exchange, which {} needs", what),
                    "boot Linux 5.12 or later");
    }
}

}  // namespace inquest
