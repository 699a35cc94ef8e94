#include "core/agents.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"

namespace inquest {
namespace {

constexpr std::uint64_t kAgentReportFormat = 1;
constexpr std::size_t kMaxVersionBytes = 64;
constexpr std::size_t kMaxProblemBytes = 500;

enum AgentStatusFlag : std::uint64_t { has_skew = 1, is_behind = 2, is_stopping = 4 };

}  // namespace

const Dataset& clocks::dataset() {
    using enum Measure::Merge;
    static const Dataset shape{.name = "clocks",
                               .keys = {"against"},
                               .measures = {{"samples"}, {"ahead_us", max}, {"behind_us", max}, {"error_us", max}},
                               .drop_order = {{"against"}}};
    return shape;
}

void clocks::note(Frame& frame, ClockSkew skew) {
    const auto in_us = [](std::int64_t ns) { return static_cast<std::uint64_t>(std::max<std::int64_t>(ns, 0) / 1000); };
    frame.rows(dataset()).add({"hub"}, {1, in_us(skew.ahead_ns), in_us(-skew.ahead_ns), in_us(skew.error_ns)});
}

ClockSkew clocks::largest_skew(const Rows& rows, std::size_t row) {
    const auto in_ns = [&](Value which) {
        return static_cast<std::int64_t>(std::min<std::uint64_t>(rows.value(row, which), INT64_MAX / 1000)) * 1000;
    };
    return {in_ns(ahead_us) >= in_ns(behind_us) ? in_ns(ahead_us) : -in_ns(behind_us), in_ns(error_us)};
}

std::map<std::string, ClockSkew> clocks::largest_skews(const History& history, TimeRange range) {
    std::map<std::string, ClockSkew> skews;
    for (const auto tried : {range, TimeRange{std::max<Seconds>(range.since - kMinute, 0), range.until + kMinute}}) {
        const auto rows = history.scan({.dataset = &dataset(), .range = tried, .by = {"host"}}).rows();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            skews.try_emplace(std::string(rows.key(row, 0)), largest_skew(rows, row));
        }
    }
    return skews;
}

std::string AgentStatus::encode() const {
    const auto known = skew.value_or(ClockSkew{});
    std::string out;
    put_text(out, version);
    put_number(out, resolution);
    put_number(out, (skew ? has_skew : 0) | (known.ahead_ns < 0 ? is_behind : 0) | (stopping ? is_stopping : 0));
    put_number(out, std::abs(known.ahead_ns));
    put_number(out, known.error_ns);
    put_text(out, commit);
    put_text(out, store_problem);
    return out;
}

AgentStatus AgentStatus::decode(std::string_view bytes) {
    ByteReader in(bytes);
    const auto bounded = [&](std::uint64_t most) { return static_cast<std::int64_t>(std::min(in.number(), most)); };
    AgentStatus status{.version = printable(in.text().substr(0, kMaxVersionBytes))};
    status.resolution = std::max<Seconds>(bounded(kMinute), 1);
    const auto flags = in.number();
    const auto distance_ns = bounded(INT64_MAX);
    const auto error_ns = bounded(INT64_MAX);
    if ((flags & has_skew) != 0) {
        status.skew = {(flags & is_behind) != 0 ? -distance_ns : distance_ns, error_ns};
    }
    status.stopping = (flags & is_stopping) != 0;
    if (in.left() > 0) {
        status.commit = printable(in.text().substr(0, kMaxVersionBytes));
        status.store_problem = printable(in.text().substr(0, kMaxProblemBytes));
    }
    return status;
}

bool AgentReport::shares_a_name(std::span<const AgentReport> all, Seconds now) const {
    return !claimed_host.empty() && claimed_host != host && is_reporting(now) &&
           std::ranges::any_of(all, [&](const AgentReport& other) {
               return other.host != host && other.claimed_host == claimed_host && other.is_reporting(now);
           });
}

std::string AgentReport::describe_shared_name() const {
    return fmt::format(
        "More than one agent reports as {}. The one at {} is kept apart as {}. Give each host its own name, or "
        "stop the agent that should not run.",
        claimed_host, address, host);
}

std::string AgentReport::describe_store_problem() const {
    return fmt::format(
        "{} cannot write its own store ({}). It sends from memory, and what no hub has is lost if it stops.", host,
        status.store_problem);
}

Record AgentReport::record() const {
    std::string body;
    put_number(body, kAgentReportFormat);
    put_text(body, address);
    put_text(body, status.encode());
    put_number(body, heard_ns);
    put_text(body, sender);
    put_text(body, claimed_host);
    const Seconds heard = heard_ns / kNsPerSecond;
    return {std::string(kAgentRecords), host, {heard, heard + 1}, std::max<std::uint64_t>(revision, heard_ns), body};
}

std::optional<AgentReport> AgentReport::from(const Record& record) {
    ByteReader in(record.body);
    if (in.number() != kAgentReportFormat) {
        return std::nullopt;
    }
    AgentReport report{.host = record.id,
                       .heard_ns = static_cast<std::int64_t>(record.revision),
                       .address = std::string(in.text()),
                       .status = AgentStatus::decode(in.text()),
                       .revision = record.revision};
    if (in.left() > 0) {
        report.heard_ns = static_cast<std::int64_t>(in.number());
        report.sender = in.text();
        report.claimed_host = in.text();
    }
    return report;
}

std::vector<AgentReport> AgentReport::all_in(const History& history) {
    std::vector<AgentReport> reports;
    for (const auto& record : history.records(kAgentRecords, kAllTime)) {
        if (auto report = from(record)) {
            reports.push_back(std::move(*report));
        }
    }
    return reports;
}

}  // namespace inquest
