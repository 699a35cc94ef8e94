// The kernel's fixed tracepoints, for where function probes are refused. This needs neither ftrace nor tracefs.
#include <sys/resource.h>

#include <algorithm>
#include <set>

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fmt/core.h>

#include "base/file.h"
#include "base/log.h"
#include "trace/capture/engine.h"
#include "trace/capture/trace_abi.h"
#include "trace/select/symbols.h"

namespace inquest::trace {
namespace {

using Btf = Handle<btf, btf__free>;

Probe tracepoint_probe(std::string_view name, const std::string& module) {
    return {.name = std::string(name),
            .module = module,
            .subsystem = module.empty() ? subsystem_of_tracepoint(name) : subsystem_of_module(module)};
}

// Each tracepoint has a typedef for its handlers.
void add_tracepoints(const btf& types, std::uint32_t first_id, const std::string& module, std::vector<Probe>& found) {
    constexpr std::string_view kPrefix = "btf_trace_";
    for (auto id = first_id; id < btf__type_cnt(&types); ++id) {
        const btf_type* type = btf__type_by_id(&types, id);
        const std::string_view name = btf_is_typedef(type) ? btf__name_by_offset(&types, type->name_off) : "";
        if (name.starts_with(kPrefix)) {
            found.push_back(tracepoint_probe(name.substr(kPrefix.size()), module));
        }
    }
}

// For a kernel that has no BTF for its modules. Each tracepoint that BPF can use has an entry in a table.
void add_tracepoints_of_modules(const KernelSymbols& symbols, std::vector<Probe>& found) {
    constexpr std::string_view kPrefix = "__bpf_trace_tp_map_";
    for (const auto& symbol : symbols.all()) {
        if (!symbol.module.empty() && symbol.name.starts_with(kPrefix)) {
            found.push_back(tracepoint_probe(std::string_view(symbol.name).substr(kPrefix.size()), symbol.module));
        }
    }
}

class TracepointEngine : public Engine {
public:
    TracepointEngine(const std::vector<Probe>& tracepoints, const Follower& follower) {
        // XFS and NFS together have more tracepoints than a process has descriptors by default.
        if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
            files.rlim_cur = files.rlim_max;
            setrlimit(RLIMIT_NOFILE, &files);
        }
        const bpf_program& model = follower.tracepoint_program();
        const std::span original(bpf_program__insns(&model), bpf_program__insn_cnt(&model));
        int refusal = 0;
        for (std::size_t place = 0; place < tracepoints.size(); ++place) {
            std::vector<bpf_insn> code(original.begin(), original.end());
            for (bpf_insn& instruction : code) {
                if (instruction.imm == TRACE_TRACEPOINT_PLACEHOLDER) {
                    instruction.imm = static_cast<std::int32_t>(place);
                }
            }
            Fd copy(
                bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "on_tracepoint", "GPL", code.data(), code.size(), nullptr));
            if (!copy) {
                throw bpf_error("load a tracepoint's program", errno);
            }
            if (Fd link(bpf_raw_tracepoint_open(tracepoints[place].name.c_str(), copy.get())); link) {
                links_.push_back(std::move(link));
                programs_.push_back(std::move(copy));
            } else {
                refusal = errno;
                log_warning(system_error(fmt::format("attach to {}", tracepoints[place].name), refusal).what());
            }
        }
        if (links_.empty()) {
            throw bpf_error("attach to any tracepoint", refusal);
        }
    }

    std::uint64_t lost_events() const override {
        std::uint64_t lost = 0;
        for (const Fd& program : programs_) {
            lost += skipped_runs(program.get());
        }
        return lost;
    }

private:
    std::vector<Fd> programs_;
    std::vector<Fd> links_;
};

}  // namespace

std::vector<Probe> list_tracepoints() {
    route_libbpf_log();
    const Btf kernel(btf__load_vmlinux_btf());
    if (!kernel) {
        throw Error("this kernel does not describe its types", "use one built with CONFIG_DEBUG_INFO_BTF");
    }
    std::vector<Probe> found;
    add_tracepoints(*kernel, 1, "", found);
    const auto described = list_directory("/sys/kernel/btf");
    if (described.size() <= 1) {
        add_tracepoints_of_modules(KernelSymbols::of_this_kernel(), found);
    }
    for (const std::string& module : described) {
        if (module == "vmlinux") {
            continue;
        }
        if (const Btf types(btf__load_module_btf(module.c_str(), kernel.get())); types) {
            add_tracepoints(*types, btf__type_cnt(kernel.get()), module, found);
        }
    }
    // System calls are always followed, under their own names.
    std::set<std::string> seen{"sys_enter", "sys_exit"};
    std::erase_if(found, [&](const Probe& probe) { return !seen.insert(probe.name).second; });
    return found;
}

std::unique_ptr<Engine> attach_tracepoints(const std::vector<Probe>& tracepoints, const Follower& follower) {
    return std::make_unique<TracepointEngine>(tracepoints, follower);
}

}  // namespace inquest::trace
