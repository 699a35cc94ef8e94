#include "daemon/api/roster.h"

#include <fmt/core.h>

namespace inquest {
namespace {

// A sender at the same address is most likely the same host, and is not kept waiting as long.
constexpr Seconds kSilentAtSameAddressAfter = 3;

// The last batch of an agent that was killed may still be on its way when its successor calls.
constexpr std::int64_t kInFlightNs = kNsPerSecond / 2;

constexpr std::int64_t kForgetNewcomerAfterNs = kHour * kNsPerSecond;
constexpr int kMostSendersOfAName = 10'000;

std::string numbered(const std::string& name, int number) {
    return number == 1 ? name : fmt::format("{}#{}", name, number);
}

bool was_heard_within(const auto& seat, Seconds grace, const Instant& now) {
    const auto& status = seat.report.status;
    return !status.stopping && now.boot_ns - seat.heard_ns <= (status.resolution + grace) * kNsPerSecond;
}

}  // namespace

// Another hub may have heard of the name since this one did.
std::optional<Roster::Seat> Roster::seat_of(const std::string& host, const Instant& now) {
    std::unique_lock lock(mutex_);
    if (const auto found = seats_.find(host);
        found != seats_.end() && (!found->second.is_stored || was_heard_within(found->second, kSilentAfter, now))) {
        return found->second;
    }
    lock.unlock();
    const auto record = store_.record(kAgentRecords, host);
    const auto stored = record ? AgentReport::from(*record) : std::nullopt;
    lock.lock();
    auto found = seats_.find(host);
    if (stored && (found == seats_.end() || stored->revision > found->second.report.revision)) {
        const auto ago_ns = std::abs(now.wall_ns - stored->heard_ns);
        found = seats_.insert_or_assign(host, Seat{*stored, now.boot_ns - ago_ns}).first;
    }
    return found == seats_.end() ? std::nullopt : std::optional(found->second);
}

std::int64_t Roster::waiting_since_ns(const AgentReport& report, const Instant& now) {
    const std::lock_guard lock(mutex_);
    std::erase_if(newcomers_, [&](const auto& entry) { return entry.second < now.boot_ns - kForgetNewcomerAfterNs; });
    return newcomers_.try_emplace({report.claimed_host, report.sender}, now.boot_ns).first->second;
}

std::optional<std::string> Roster::choose_name(const AgentReport& report, const Instant& now, TimeRange counted) {
    std::vector<Seat> seats;
    while (auto seat = seat_of(numbered(report.claimed_host, std::ssize(seats) + 1), now)) {
        // A hub of release 0.1.0 noted no senders.
        const bool is_own = seat->report.sender == report.sender || seat->report.sender.empty();
        if (is_own && (seats.empty() || now.boot_ns - seats.front().heard_ns < kDay * kNsPerSecond)) {
            return seat->report.host;
        }
        seats.push_back(std::move(*seat));
    }
    const auto since_ns = waiting_since_ns(report, now);
    for (const auto& seat : seats) {
        if (counted.length() > 0 && counted.since < seat.counted_until && was_heard_within(seat, kSilentAfter, now)) {
            continue;
        }
        const Seconds grace = seat.report.address == report.address ? kSilentAtSameAddressAfter : kSilentAfter;
        if (!was_heard_within(seat, grace, now)) {
            return seat.report.host;
        }
        if (seat.heard_ns < since_ns + kInFlightNs) {
            return std::nullopt;
        }
    }
    if (std::ssize(seats) >= kMostSendersOfAName) {
        throw bad_input(fmt::format("{} agents call themselves '{}'", seats.size(), report.claimed_host),
                        "give each its own name with --host");
    }
    return numbered(report.claimed_host, std::ssize(seats) + 1);
}

std::optional<std::string> Roster::admit(AgentReport report, const Instant& now, TimeRange counted) {
    auto name = choose_name(report, now, counted);
    if (!name) {
        return std::nullopt;
    }
    std::unique_lock lock(mutex_);
    const auto [found, is_new] = seats_.try_emplace(*name);
    Seat& seat = found->second;
    // Two newcomers may have chosen it at once.
    if (!is_new && !seat.report.sender.empty() && seat.report.sender != report.sender &&
        was_heard_within(seat, kSilentAtSameAddressAfter, now)) {
        return std::nullopt;
    }
    const auto has_wrong_clock = [](const AgentStatus& status) { return status.skew && status.skew->is_troublesome(); };
    const bool is_news_for_retention = has_wrong_clock(report.status) && !has_wrong_clock(seat.report.status);
    newcomers_.erase({report.claimed_host, report.sender});
    report.host = *name;
    // The hub's clock may have been set back.
    report.revision = std::max<std::uint64_t>(seat.report.revision + 1, report.heard_ns);
    seat = {std::move(report), now.boot_ns, false, counted.length() > 0 ? counted.until : seat.counted_until};
    lock.unlock();
    if (is_news_for_retention) {
        store_reports();
    }
    return name;
}

bool Roster::is_live(const std::string& host, const Instant& now) {
    const auto seat = seat_of(host, now);
    return seat && was_heard_within(*seat, kSilentAfter, now);
}

std::vector<std::string> Roster::names_like(const std::string& name, const Instant& now) {
    std::vector<std::string> names;
    while (const auto seat = seat_of(numbered(name, std::ssize(names) + 1), now)) {
        names.push_back(seat->report.host);
    }
    return names;
}

void Roster::store_reports() {
    std::unique_lock lock(mutex_);
    std::vector<Record> records;
    for (const auto& [host, seat] : seats_) {
        if (!seat.is_stored) {
            records.push_back(seat.report.record());
        }
    }
    lock.unlock();
    if (records.empty()) {
        return;
    }
    store_.put(records);
    lock.lock();
    for (const auto& record : records) {
        Seat& seat = seats_.at(record.id);
        seat.is_stored = seat.is_stored || seat.report.revision == record.revision;
    }
}

}  // namespace inquest
