#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>

#include <sys/types.h>

#include "trace/account/accountant.h"
#include "trace/capture/trace_abi.h"
#include "trace/select/catalog.h"

namespace inquest::trace {

// Turns the follower's records into the accountant's events, with names for addresses, devices and peers.
class SchedulingReader {
public:
    // `symbol_at` is the follower's.
    SchedulingReader(Accountant& accountant, std::function<std::string(std::uint64_t)> symbol_at,
                     bool probes_functions);

    // Returns the value for the record's Event.
    std::uint64_t read(const trace_record& record, std::size_t size);
    // For a thread that is there before the trace, and may never wake. False if it has ended.
    bool adopt(pid_t thread, std::uint64_t now_ns, std::string& name);

private:
    Symbol symbol_of(std::string_view text) const;
    const Symbol& symbol_at(std::uint64_t address);
    std::vector<const Symbol*> stack_of(std::span<const __u64> frames);
    std::shared_ptr<const Site> site_at(std::span<const __u64> frames);
    const std::string& disk_name(const std::string& kernel_name);
    const std::string& source_of(std::uint32_t device);
    Sleep sleep_of(const trace_sleep& record);
    Wake wake_of(const trace_wake& record);

    Accountant& accountant_;
    std::function<std::string(std::uint64_t)> symbol_at_;
    bool probes_functions_;
    SubsystemTable table_;
    std::map<std::uint64_t, std::pair<std::uint64_t, Symbol>> symbols_;   // by their last address, with their first
    std::unordered_map<std::string, std::shared_ptr<const Site>> sites_;  // by the bytes of their frames
    std::unordered_map<std::string, std::string> disks_;
    std::unordered_map<std::uint32_t, std::string> sources_;
};

}  // namespace inquest::trace
