#include "trace/capture/scheduling.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "base/address.h"
#include "base/file.h"
#include "base/text.h"

namespace inquest::trace {
namespace {

constexpr std::size_t kMostSymbols = 100'000;
constexpr std::size_t kMostSites = 10'000;

std::span<const __u64> until_zero(std::span<const __u64> frames) {
    return {frames.begin(), std::ranges::find(frames, 0)};
}

// A server's clients differ only in a port that means nothing.
std::string peer_text(const trace_peer& peer) {
    constexpr std::uint16_t kFirstEphemeralPort = 32768;
    if (peer.address_bytes == 0 || peer.port == 0) {
        return {};
    }
    const auto address = Address::from_bytes(peer.address, peer.address_bytes);
    if (peer.port >= kFirstEphemeralPort && peer.own_port < kFirstEphemeralPort) {
        return fmt::format("{} (a client of port {})", address.text(), peer.own_port);
    }
    return address.is_v4() ? fmt::format("{}:{}", address.text(), peer.port)
                           : fmt::format("[{}]:{}", address.text(), peer.port);
}

std::string disk_request(std::uint32_t operation) {
    switch (operation & 0xffU) {
        case 0: return "read";
        case 1: return "write";
        case 2: return "flush";
        case 3: return "discard";
        default: return {};
    }
}

}  // namespace

SchedulingReader::SchedulingReader(Accountant& accountant, std::function<std::string(std::uint64_t)> symbol_at,
                                   bool probes_functions)
    : accountant_(accountant), symbol_at_(std::move(symbol_at)), probes_functions_(probes_functions) {}

Symbol SchedulingReader::symbol_of(std::string_view text) const {
    const auto name = text.substr(0, text.find_first_of(" +"));
    const auto bracket = text.find(" [");
    const auto module = bracket == std::string_view::npos ? "" : text.substr(bracket + 2, text.size() - bracket - 3);
    return make_symbol(printable(name), printable(table_.subsystem_of(name, module)));
}

// The kernel searches a module's symbols one by one, so it is asked once for each function.
const Symbol& SchedulingReader::symbol_at(std::uint64_t address) {
    if (const auto known = symbols_.lower_bound(address); known != symbols_.end() && known->second.first <= address) {
        return known->second.second;
    }
    const auto text = symbol_at_(address);
    std::uint64_t offset = 0;
    std::uint64_t size = 1;
    if (const auto plus = text.find("+0x"), slash = text.find("/0x"); plus < slash && slash != std::string::npos) {
        offset = std::strtoull(&text[plus + 1], nullptr, 16);
        size = std::max<std::uint64_t>(offset + 1, std::strtoull(&text[slash + 1], nullptr, 16));
    }
    return symbols_.try_emplace(address - offset + size - 1, address - offset, symbol_of(text)).first->second.second;
}

std::vector<const Symbol*> SchedulingReader::stack_of(std::span<const __u64> frames) {
    if (symbols_.size() > kMostSymbols) {
        symbols_.clear();
    }
    std::vector<const Symbol*> stack;
    for (const auto address : until_zero(frames)) {
        stack.push_back(&symbol_at(address));
    }
    return stack;
}

std::shared_ptr<const Site> SchedulingReader::site_at(std::span<const __u64> frames) {
    if (sites_.size() > kMostSites) {
        sites_.clear();
    }
    auto& site = sites_[std::string(reinterpret_cast<const char*>(frames.data()), until_zero(frames).size_bytes())];
    if (!site) {
        site = std::make_shared<const Site>(site_of(stack_of(frames)));
    }
    return site;
}

const std::string& SchedulingReader::disk_name(const std::string& kernel_name) {
    const auto [entry, is_new] = disks_.try_emplace(kernel_name);
    if (is_new) {
        const auto mapped = try_read_file("/sys/class/block/" + kernel_name + "/dm/name");
        entry->second = printable(mapped ? fmt::format("{} ({})", trim(*mapped), kernel_name) : kernel_name);
    }
    return entry->second;
}

// Asking the file system itself would hang if its server does.
const std::string& SchedulingReader::source_of(std::uint32_t device) {
    const auto [entry, is_new] = sources_.try_emplace(device);
    if (!is_new) {
        return entry->second;
    }
    const auto number = fmt::format("{}:{}", device >> 20U, device & 0xfffffU);
    std::error_code missing;
    if (const auto path = std::filesystem::canonical("/sys/dev/block/" + number, missing); !missing) {
        const bool is_partition = std::filesystem::exists(path / "partition", missing);
        return entry->second = disk_name((is_partition ? path.parent_path() : path).filename());
    }
    const auto mounts = try_read_file("/proc/self/mountinfo", 64 << 20).value_or("");
    for (const auto line : split(mounts, '\n')) {
        const auto words = split(line, ' ');
        const auto dash = std::ranges::find(words, "-");
        if (words.size() > 2 && words[2] == number && words.end() - dash > 2 && dash[1].starts_with("nfs")) {
            entry->second =
                printable(replaced(std::string(dash[2].substr(0, dash[2].find(":/"))), {{"[", ""}, {"]", ""}}));
        }
    }
    return entry->second;
}

Sleep SchedulingReader::sleep_of(const trace_sleep& record) {
    Sleep sleep{site_at(record.frames)};
    const trace_file& file = record.file;
    if (!sleep.site->has_descriptor || file.mode == 0) {
        return sleep;
    }
    if (S_ISSOCK(file.mode)) {
        sleep.peer = peer_text(file.peer);
    } else if (sleep.site->place == Place::file_lock || S_ISFIFO(file.mode)) {
        sleep.file = printable(field_text(file.name));
    } else if (S_ISREG(file.mode) || S_ISDIR(file.mode)) {
        sleep.source = source_of(file.device);
    }
    return sleep;
}

Wake SchedulingReader::wake_of(const trace_wake& record) {
    Wake wake{.waker = record.waker,
              .by_kernel_thread = (record.flags & TRACE_BY_KERNEL_THREAD) != 0,
              .by_exit = (record.flags & TRACE_BY_EXIT) != 0,
              .by_signal = (record.flags & TRACE_BY_SIGNAL) != 0,
              .by_sigchld = (record.flags & TRACE_BY_SIGCHLD) != 0};
    if (record.waker != 0) {
        wake.process = record.process;
        wake.name = printable(field_text(record.name));
    } else if (record.origin.kind == TRACE_FROM_NETWORK) {
        wake.interrupted = record.process;
    }
    if (record.frames[0] != 0) {
        wake.channel = site_at(record.frames)->place;
    }
    const trace_origin& origin = record.origin;
    switch (origin.kind) {
        case TRACE_FROM_DISK:
            wake.origin = {Use::disk, disk_name(std::string(field_text(origin.name))), disk_request(origin.operation),
                           origin.time_ns};
            break;
        case TRACE_FROM_RPC:
            wake.origin = {Use::rpc, printable(field_text(origin.name)), printable(field_text(origin.procedure)),
                           origin.time_ns};
            break;
        case TRACE_FROM_NETWORK: wake.origin = {Use::network, peer_text(record.peer)}; break;
        case TRACE_FROM_TIMER: wake.origin = {Use::timer}; break;
        default: break;
    }
    return wake;
}

std::uint64_t SchedulingReader::read(const trace_record& record, std::size_t size) {
    const auto [time_ns, value, lane, kind] = record;
    if (kind >= TRACE_SLEEP && kind <= TRACE_RUN && (value & TRACE_OF_HELPER) != 0) {
        accountant_.join_helper(lane);
    }
    switch (kind) {
        case TRACE_JOIN: accountant_.join(lane, value >> 32U, time_ns); return static_cast<std::uint32_t>(value);
        case TRACE_SLEEP:
            accountant_.sleep(
                lane, time_ns,
                size == sizeof(trace_sleep) ? sleep_of(reinterpret_cast<const trace_sleep&>(record)) : Sleep{});
            break;
        case TRACE_PREEMPT: accountant_.preempt(lane, time_ns); break;
        case TRACE_WAKE:
            if (size == sizeof(trace_wake)) {
                const auto reason =
                    accountant_.wake(lane, time_ns, wake_of(reinterpret_cast<const trace_wake&>(record)));
                return reason ? *reason + 1 : 0;
            }
            return 0;
        case TRACE_RUN: accountant_.run(lane, time_ns, value >> 1U); break;
        case TRACE_SAMPLE:
            accountant_.sample(lane,
                               reason_for_running(stack_of(reinterpret_cast<const trace_sample&>(record).frames)));
            if (probes_functions_ && value != 0) {
                accountant_.sample(lane, running_probes(), value);
            }
            break;
        case TRACE_GAP:
            if (value != 0) {
                accountant_.join(lane, 0, time_ns);
            }
            accountant_.gap(lane, time_ns);
            break;
        case TRACE_RELEASE: accountant_.end(lane, time_ns); break;
        default: break;
    }
    return value;
}

bool SchedulingReader::adopt(pid_t thread, std::uint64_t now_ns, std::string& name) {
    const auto directory = fmt::format("/proc/{0}/task/{0}/", thread);
    const auto status = try_read_file(directory + "stat", 4096).value_or("");
    const auto close = status.rfind(") ");
    const char state = close == std::string::npos ? 'X' : status[close + 2];
    if (state == 'X' || state == 'Z') {
        return false;
    }
    name = status.substr(status.find('(') + 1, close - status.find('(') - 1);
    accountant_.join(thread, 0, now_ns);
    accountant_.name(thread, printable(name));
    if (state != 'R') {
        // "[<0>] nfs_direct_wait+0x2c/0x80 [nfs]"
        const auto lines = try_read_file(directory + "stack").value_or("");
        std::vector<Symbol> symbols;
        for (const auto line : split(trim(lines), '\n')) {
            symbols.push_back(symbol_of(line.substr(line.find(' ') + 1)));
        }
        std::vector<const Symbol*> stack(symbols.size());
        std::ranges::transform(symbols, stack.begin(), [](const Symbol& symbol) { return &symbol; });
        accountant_.sleep(thread, now_ns, {std::make_shared<const Site>(site_of(stack))});
    }
    return true;
}

}  // namespace inquest::trace
