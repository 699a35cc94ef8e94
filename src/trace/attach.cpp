#include "trace/attach.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include <fmt/core.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace inquest::trace {
namespace {

struct Catalog {
    std::vector<Probe> probes;
    bool tracepoints_only = false;
    std::string reason;  // why there are no functions, unless the user chose so
};

Catalog tracepoint_catalog(std::string reason) {
    return {list_tracepoints(), true, std::move(reason)};
}

Catalog read_catalog(EngineChoice engine, const Request* request) {
    if (engine == EngineChoice::tracepoints) {
        return tracepoint_catalog("");
    }
    try {
        auto functions = list_functions();
        if (functions.empty()) {
            throw Error("ftrace lists no function");
        }
        if (request == nullptr || !names_only_modules(functions, *request)) {
            label_built_in(functions, built_in_table());
        }
        return {.probes = std::move(functions)};
    } catch (const Error& refusal) {
        if (engine != EngineChoice::automatic) {
            throw;
        }
        return tracepoint_catalog(refusal.what());
    }
}

std::string fallback_notice(const std::string& reason) {
    return fmt::format(
        "function probes are not available ({}), so this uses tracepoints: they show fewer steps, and "
        "only system calls have a duration",
        reason);
}

Selection select_from(const Catalog& catalog, const Request& request) {
    if (!catalog.reason.empty()) {
        log_warning(fallback_notice(catalog.reason));
    }
    return (catalog.tracepoints_only ? select_tracepoints : select_functions)(catalog.probes, request);
}

std::string some_names(const std::vector<Probe>& probes) {
    constexpr std::size_t kShown = 4;
    std::vector<std::string> names;
    for (std::size_t place = 0; place < std::min(kShown, probes.size()); ++place) {
        names.push_back(probes[place].name);
    }
    return join(names, ", ") + (probes.size() > kShown ? fmt::format(" and {} more", probes.size() - kShown) : "");
}

std::vector<EngineChoice> function_engines(EngineChoice chosen, const std::vector<Probe>& functions) {
    if (chosen != EngineChoice::automatic) {
        return {chosen};
    }
    if (functions.front().address == 0) {
        return {EngineChoice::ftrace};
    }
    return {EngineChoice::kprobe_multi, EngineChoice::ftrace};
}

std::unique_ptr<Follower> load_follower(const Options& options, const Target& target, const Attachment& attachment) {
    const bool packets = std::ranges::any_of(attachment.probes, [](const Probe& probe) {
        return probe.subsystem == "net" || probe.subsystem == "tcp" || probe.subsystem == "udp";
    });
    return std::make_unique<Follower>(
        target, Follower::Options{.buffer_bytes = static_cast<std::uint32_t>(std::bit_floor(options.buffer_bytes)),
                                  .calls = !attachment.probes.empty(),
                                  .packets = packets,
                                  .tracepoints = attachment.tracepoints_only});
}

// Returns the kernel's reasons if it refuses every engine.
std::optional<std::string> attach_functions(const Options& options, const Target& target, Attachment& attachment) {
    std::vector<std::string> refusals;
    for (const EngineChoice engine : function_engines(options.engine, attachment.probes)) {
        attachment.engine_name = engine == EngineChoice::ftrace ? "ftrace" : "kprobe-multi";
        log_info(fmt::format("attaching to {} with {}", counted(attachment.probes.size(), "function"),
                             attachment.engine_name));
        try {
            if (!attachment.follower->can_name_addresses()) {
                throw Error("this kernel hides the addresses of its functions",
                            "set the sysctl kernel.kptr_restrict to 1");
            }
            attachment.engine = engine == EngineChoice::ftrace
                                    ? attach_ftrace(attachment.probes, target, options.buffer_bytes)
                                    : attach_kprobe_multi(attachment.probes, *attachment.follower);
            return std::nullopt;
        } catch (const Error& refusal) {
            if (options.engine != EngineChoice::automatic) {
                throw;
            }
            log_debug(refusal.what());
            refusals.emplace_back(refusal.what());
        }
    }
    return join(refusals, "; ");
}

Attachment attach_from(const Catalog& catalog, const Options& options, const Target& target) {
    auto selection = select_from(catalog, options.request);
    Attachment attachment{.tracepoints_only = catalog.tracepoints_only, .probes = std::move(selection.probes)};
    if (!catalog.reason.empty()) {
        attachment.notices.push_back(fallback_notice(catalog.reason));
    }
    if (!selection.dangerous.empty()) {
        attachment.notices.push_back("left out as not safe to probe: " + some_names(selection.dangerous));
    }
    if (!selection.hot.empty()) {
        attachment.notices.push_back("dropped as very hot and tiny (see --keep-hot): " + some_names(selection.hot));
    }
    attachment.follower = load_follower(options, target, attachment);
    if (catalog.tracepoints_only) {
        attachment.engine_name = "tracepoints";
        log_info(fmt::format("attaching to {} tracepoints", attachment.probes.size()));
        attachment.engine = attach_tracepoints(attachment.probes, *attachment.follower);
    } else if (const auto refusal = attach_functions(options, target, attachment)) {
        attachment = {};
        return attach_from(tracepoint_catalog(*refusal), options, target);
    }
    return attachment;
}

}  // namespace

Attachment attach(const Options& options, const Target& target) {
    if (options.request.wanted.empty()) {
        Attachment attachment{.engine = std::make_unique<Engine>(), .engine_name = "none"};
        attachment.follower = load_follower(options, target, attachment);
        return attachment;
    }
    log_info("reading the kernel's list of functions");
    return attach_from(read_catalog(options.engine, &options.request), options, target);
}

std::string subsystem_list(EngineChoice engine) {
    const auto catalog = read_catalog(engine, nullptr);
    if (!catalog.reason.empty()) {
        log_warning(fallback_notice(catalog.reason));
    }
    struct Size {
        std::size_t probes = 0;
        bool built_in = false;
    };
    std::map<std::string, Size> sizes;
    for (const Probe& probe : catalog.probes) {
        Size& size = sizes[probe.subsystem];
        ++size.probes;
        size.built_in |= probe.module.empty();
        if (!probe.module.empty() && probe.module != probe.subsystem) {
            ++sizes[probe.module].probes;
        }
    }
    sizes.erase("");
    auto out =
        fmt::format("{:<24} {:>11}  kind\n", "subsystem", catalog.tracepoints_only ? "tracepoints" : "functions");
    for (const bool built_in : {true, false}) {
        for (const auto& [name, size] : sizes) {
            if (size.built_in == built_in) {
                out += fmt::format("{:<24} {:>11}  {}\n", name, size.probes, built_in ? "built in" : "module");
            }
        }
    }
    return out;
}

std::string probe_list(const Options& options) {
    const auto selection = select_from(read_catalog(options.engine, &options.request), options.request);
    for (const Probe& probe : selection.dangerous) {
        log_info(fmt::format("left out, not safe to probe: {}", probe.name));
    }
    for (const Probe& probe : selection.hot) {
        log_info(fmt::format("left out, very hot and tiny: {}", probe.name));
    }
    std::string out;
    for (const Probe& probe : selection.probes) {
        out.append(probe.name).push_back('\n');
    }
    return out;
}

}  // namespace inquest::trace
