#include "trace/select/catalog.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_map>
#include <utility>

namespace inquest::embedded {
std::string_view subsystem_table();
}

namespace inquest::trace {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
    const auto end = text.find(separator);
    const auto part = text.substr(0, end);
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
    return part;
}

std::unordered_map<std::string_view, std::string_view> parse_table(std::string_view table) {
    std::unordered_map<std::string_view, std::string_view> homes(table.size() / 16);
    std::string_view subsystem;
    while (!table.empty()) {
        auto line = take_until(table, '\n');
        if (line.starts_with('[')) {
            subsystem = line == "[other]" ? "" : line.substr(1, line.size() - 2);
        } else if (!line.starts_with('#')) {
            while (!line.empty()) {
                homes.emplace(take_until(line, ' '), subsystem);
            }
        }
    }
    return homes;
}

}  // namespace

std::string_view built_in_table() {
    return embedded::subsystem_table();
}

std::string subsystem_of_module(std::string_view module) {
    if (module == "nfsv2" || module == "nfsv3" || module == "nfsv4") {
        return "nfs";
    }
    return std::string(module.starts_with("tcp_") ? "tcp" : module);
}

SubsystemTable::SubsystemTable() : homes_(parse_table(built_in_table())) {}

std::string SubsystemTable::subsystem_of(std::string_view function, std::string_view module) const {
    if (!module.empty()) {
        return subsystem_of_module(module);
    }
    const auto home = homes_.find(function.substr(0, function.find('.')));
    return std::string(home == homes_.end() ? "" : home->second);
}

std::vector<Probe> parse_function_list(std::string_view text) {
    std::vector<Probe> functions;
    functions.reserve(static_cast<std::size_t>(std::ranges::count(text, '\n')));
    for (std::uint32_t number = 1; !text.empty(); ++number) {
        auto line = take_until(text, '\n');
        Probe probe{.number = number};
        if (const auto bracket = line.find(" ["); bracket != std::string_view::npos && line.ends_with(']')) {
            probe.module = line.substr(bracket + 2, line.size() - bracket - 3);
            probe.subsystem = subsystem_of_module(probe.module);
            line = line.substr(0, bracket);
        }
        if (line.find(' ') != std::string_view::npos) {
            const auto digits = take_until(line, ' ');
            std::from_chars(digits.begin(), digits.end(), probe.address, 16);
        }
        // The kernel's mark for a weak function that another one replaced.
        if (!line.empty() && !line.starts_with("__ftrace_invalid_address__")) {
            probe.name = line;
            functions.push_back(std::move(probe));
        }
    }
    return functions;
}

void label_built_in(std::vector<Probe>& functions, std::string_view table) {
    const auto homes = parse_table(table);
    struct Known {
        std::size_t place;
        std::string_view subsystem;
    };
    std::vector<Known> known;
    for (std::size_t place = 0; place < functions.size(); ++place) {
        // The compiler's copies, such as "x.isra.0", stay beside x.
        const std::string_view name = functions[place].name;
        if (const auto home = homes.find(name.substr(0, name.find('.')));
            home != homes.end() && functions[place].module.empty()) {
            known.push_back({place, home->second});
        }
    }
    // One name alone among others has moved since the table was made, or has a namesake.
    for (std::size_t at = 2; at + 2 < known.size(); ++at) {
        const auto around = known[at - 1].subsystem;
        if (known[at - 2].subsystem == around && known[at + 1].subsystem == around &&
            known[at + 2].subsystem == around) {
            known[at].subsystem = around;
        }
    }
    for (std::size_t at = 0; at < known.size(); ++at) {
        const bool run_goes_on = at + 1 < known.size() && known[at + 1].subsystem == known[at].subsystem;
        const auto end = run_goes_on ? known[at + 1].place : known[at].place + 1;
        for (auto place = known[at].place; place < end; ++place) {
            if (functions[place].module.empty()) {
                functions[place].subsystem = known[at].subsystem;
            }
        }
    }
}

std::string subsystem_of_tracepoint(std::string_view name) {
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 15> kPrefixes{{
        {"vfs", "writeback_ wbc_ locks_ flock_ fcntl_ posix_lock_ break_lease_ iomap_ mm_filemap_ filemap_ sb_"},
        {"block", "block_ wbt_"},
        {"mm", "mm_ kmem_ kmalloc mmap_lock_ vm_ rss_ percpu_ oom_ reclaim_"},
        {"sched", "sched_"},
        {"tcp", "tcp_ inet_sock_set_state"},
        {"udp", "udp_"},
        {"net", "net_ netif_ napi_ skb_ kfree_skb consume_skb sock_ sk_ qdisc_ neigh_ fib"},
        {"nfs", "nfs_ nfs4_ pnfs_"},
        {"sunrpc", "rpc_ rpcb_ xprt_ xs_ svc"},
        {"ext4", "ext4_"},
        {"jbd2", "jbd2_"},
        {"xfs", "xfs_"},
        {"btrfs", "btrfs_"},
        {"f2fs", "f2fs_"},
        {"fuse", "fuse_"},
    }};
    for (auto [subsystem, prefixes] : kPrefixes) {
        while (!prefixes.empty()) {
            if (name.starts_with(take_until(prefixes, ' '))) {
                return std::string(subsystem);
            }
        }
    }
    return {};
}

}  // namespace inquest::trace
