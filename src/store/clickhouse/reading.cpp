#include "store/clickhouse/reading.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/gaps.h"
#include "core/scanning.h"
#include "store/clickhouse/layout.h"
#include "store/clickhouse/schema.h"
#include "store/clickhouse/summaries.h"
#include "store/clickhouse/sums.h"

namespace inquest::clickhouse {
namespace {

constexpr std::size_t kMaxAnswerRows = 2'000'000;
constexpr std::size_t kLargestKeptAnswerBytes = 1'000'000;

std::string starts_within(const std::vector<UnitRange>& intervals, const auto& takes_unit) {
    std::vector<std::string> parts;
    for (const auto& [range, unit] : intervals) {
        if (takes_unit(unit)) {
            parts.push_back(fmt::format("start >= {} AND start < {}", range.since, range.until));
        }
    }
    return parts.empty() ? "" : "(" + join(parts, " OR ") + ")";
}

// An interval is its own unit's blocks, and the finer ones that have not been rolled up. Sums, which have no origin,
// count once their whole ingest window is done. So the answer is the same whatever a roll-up is doing meanwhile.
std::string blocks_to_read(const Client& client, const std::string& of_dataset, const std::vector<UnitRange>& intervals,
                           const Progress& progress) {
    std::vector<std::string> choices;
    for (const Seconds unit : {Seconds{1}, kMinute, kHour}) {
        const auto of_unit =
            unit == 1 ? "unit = 1"
                      : fmt::format("unit = {} AND (origin != '' OR era < {})", unit, progress.rolled(unit / 60));
        if (const auto own = starts_within(intervals, [&](Seconds each) { return each == unit; }); !own.empty()) {
            choices.push_back(fmt::format("{} AND {}", of_unit, own));
        }
        if (const auto coarser = starts_within(intervals, [&](Seconds each) { return each > unit; });
            !coarser.empty()) {
            // Only a block that is older than its ingest window can be the retry of one that has been rolled up.
            const Seconds window = progress.rolled(unit);
            const auto late = fmt::format("{} AND {} AND start < {}", of_dataset, coarser, window);
            choices.push_back(fmt::format(
                "{} AND {} AND era >= {} AND {}", of_unit, coarser, window,
                intervals.front().range.since < window ? not_rolled_before(client, unit, window, late) : "1"));
        }
    }
    // A frame of a minute that vouches for no time has not widened the range.
    if (const auto seconds = starts_within(intervals, [](Seconds each) { return each == 1; }); !seconds.empty()) {
        choices.push_back(fmt::format("unit = {} AND origin != '' AND {}", kMinute, seconds));
    }
    return fmt::format("{} AND ({})", of_dataset, join(choices, " OR "));
}

std::string frames_in(TimeRange range) {
    return fmt::format("unit IN (1, {}, {}) AND start >= {} AND start < {}", kMinute, kHour, range.since, range.until);
}

std::string passes(const std::string& text, const Filter& filter) {
    std::vector<std::string> choices;
    if (!filter.values.empty()) {
        choices.push_back(fmt::format("{} IN {}", text, literals(filter.values)));
    }
    for (const auto& prefix : filter.prefixes) {
        choices.push_back(fmt::format("position({}, {}) = 1", text, literal(prefix)));
    }
    return "(" + join(choices, " OR ") + ")";
}

std::size_t most_sums(const Scan& scan) {
    return std::min(kMaxAnswerRows, scan.max_bytes / ScanBudget::row_bytes(*scan.dataset, scan.by.size()));
}

std::string scan_sql(const Client& client, const Scan& scan, const Scanned& result, const Progress& progress,
                     const std::optional<std::string>& run = {}) {
    const Dataset& dataset = cheapest_for(scan);
    Unfolding unfolding(dataset);
    std::string of_blocks = "dataset = " + literal(dataset.name);
    std::string of_rows = "1";
    std::string of_arrays = "1";
    for (const auto& filter : scan.where) {
        const bool is_of_block = unfolding.is_of_block(filter.key);
        (is_of_block ? of_blocks : of_rows) += " AND " + passes(unfolding.key(filter.key), filter);
        // The other arrays of a block are read only if this one has a row that passes.
        if (!is_of_block && !filter.accepts("")) {
            of_arrays +=
                fmt::format(" AND arrayExists(text -> {}, {})", passes("text", filter), unfolding.array_of(filter.key));
        }
    }
    std::vector<std::string> groups;
    if (result.step != 0) {
        groups.push_back(fmt::format("toInt64(intDiv(start, {0}) * {0})", result.step));
    }
    for (const auto& key : scan.by) {
        groups.push_back(unfolding.key(key));
    }
    const TimeRange kept{std::max(result.range.since, progress.hours_horizon), result.range.until};
    const auto blocks = run ? fmt::format("{} AND origin = {} AND {}", of_blocks, literal(*run), frames_in(kept))
                            : blocks_to_read(client, of_blocks, split_into_units(kept, result.step), progress);
    const auto from = unfolding.from(client, blocks + " AND " + of_arrays, of_rows);
    const auto sums = join(unfolding.sums(), ", ");
    // Past the limit the server gives up, and what it has so far shows that there is too much.
    return groups.empty() ? fmt::format("SELECT count(), {} {}", sums, from)
                          : fmt::format(
                                "SELECT count(), {0}, {1} {2} GROUP BY {0} LIMIT {3} "
                                "SETTINGS max_rows_to_group_by = {3}, group_by_overflow_mode = 'break'",
                                join(groups, ", "), sums, from, most_sums(scan) + 1);
}

void read_histogram(Answer& answer, Histogram& histogram) {
    std::vector<unsigned> buckets;
    for (auto left = answer.array_size(); left > 0; --left) {
        buckets.push_back(answer.count());
    }
    answer.array_size();
    for (const auto bucket : buckets) {
        histogram.add(bucket, answer.count());
    }
}

void read_sums(Answer answer, const Scan& scan, Scanned& result) {
    std::vector<std::string_view> keys(scan.by.size());
    std::vector<std::uint64_t> values(scan.dataset->measures.size());
    // A sum over nothing, without groups, is one row of zeros.
    ScanBudget budget(scan.max_bytes);
    for (std::size_t count = 1; answer.has_more() && answer.count() > 0; ++count) {
        if (count > most_sums(scan)) {
            throw TooLarge(fmt::format("this query would fetch more than {} sums from ClickHouse", most_sums(scan)));
        }
        Rows& rows = step_rows(result, scan, result.step == 0 ? result.range.since : answer.number());
        std::ranges::generate(keys, [&] { return answer.text(); });
        std::ranges::generate(values, [&] { return answer.count(); });
        const auto rows_before = rows.size();
        const auto row = rows.row(keys);
        budget.charge(rows, rows_before);
        rows.add(row, values);
        if (scan.dataset->has_histogram) {
            read_histogram(answer, rows.histogram(row));
        }
    }
}

}  // namespace

std::shared_ptr<const Reader::Outlook> Reader::outlook_over(TimeRange range) const {
    const std::lock_guard lock(mutex_);
    if (outlook_ && outlook_->range.since <= range.since && range.until <= outlook_->range.until) {
        return outlook_;
    }
    const TimeRange wide{range.since - kHour, range.until + kHour};
    Outlook outlook{wide};
    for (auto answer =
             client_.select(fmt::format("SELECT *, toInt64(0) AS begins, toInt64(0) AS ends FROM ({0}) UNION ALL "
                                        "SELECT '' AS id, resolution, greatest(since, toInt64({2})) AS begins, "
                                        "least(toInt64(until), toInt64({3})) AS ends FROM {1} FINAL "
                                        "WHERE resolution > 1 AND begins < ends GROUP BY resolution, begins, ends",
                                        progress_sql(client_), client_.table(kCoverage), wide.since, wide.until),
                            kBrief);
         answer.has_more();) {
        const auto name = answer.text();
        const auto value = answer.number();
        const TimeRange covered{answer.number(), answer.number()};
        if (name.empty()) {
            outlook.coarse.push_back({.range = covered, .resolution = value});
        } else {
            outlook.progress.set(name, value);
        }
    }
    outlook_ = std::make_shared<const Outlook>(std::move(outlook));
    return outlook_;
}

Answer Reader::select(const std::string& sql) const {
    std::unique_lock lock(mutex_);
    if (const auto kept = answers_.find(sql); kept != answers_.end()) {
        return kept->second;
    }
    lock.unlock();
    auto answer = client_.select(sql);
    if (answer.bytes() <= kLargestKeptAnswerBytes) {
        lock.lock();
        answers_.emplace(sql, answer);
    }
    return answer;
}

Scanned Reader::scan(const Scan& scan) const {
    const auto outlook = outlook_over(scan.range);
    const Progress& progress = outlook->progress;
    auto result = empty_result(scan, outlook->coarse, {progress.seconds_horizon, progress.minutes_horizon});
    if (std::max(result.range.since, progress.hours_horizon) < result.range.until &&
        std::ranges::none_of(scan.where, &Filter::accepts_nothing)) {
        read_sums(select(scan_sql(client_, scan, result, progress)), scan, result);
    }
    return result;
}

std::vector<Coverage> Reader::coverage(TimeRange range) const {
    const Seconds horizon = outlook_over({range.since, range.since})->progress.hours_horizon;
    // Of the intervals before the range and of those after it, only each host's and source's nearest is sent.
    const auto sql = fmt::format(
        "WITH multiIf(toInt64(until) < {1}, toInt64(until) - {1}, since > {2}, since - {2}, 0) AS distance "
        "SELECT source, argMin(since, abs(distance)), argMin(until, abs(distance)), argMin(problem, abs(distance)), "
        "host, argMin(resolution, abs(distance)) FROM {0} FINAL WHERE until > {3} "
        "GROUP BY host, source, distance < 0, if(distance = 0, since, -1), if(distance = 0, problem, ''), "
        "if(distance = 0, resolution, 0)",
        client_.table(kCoverage), fmt::format("({})", range.since), fmt::format("({})", range.until), horizon);
    std::vector<Coverage> all;
    for (auto answer = select(sql); answer.has_more();) {
        all.push_back({std::string(answer.text()),
                       {std::max(answer.number(), horizon), answer.number()},
                       std::string(answer.text()),
                       std::string(answer.text()),
                       answer.number()});
    }
    return coverage_around(std::move(all), range);
}

std::vector<Coverage> Reader::coverage_of(const std::string& host) const {
    std::vector<Coverage> all;
    for (auto answer =
             select(fmt::format("SELECT source, since, until, problem, resolution FROM {} FINAL WHERE host = {}",
                                client_.table(kCoverage), literal(host)));
         answer.has_more();) {
        all.push_back({std::string(answer.text()),
                       {answer.number(), answer.number()},
                       std::string(answer.text()),
                       host,
                       answer.number()});
    }
    return all;
}

std::optional<Seconds> Reader::oldest(Seconds unit) const {
    auto progress = read_progress(client_);
    auto answer = select(fmt::format("SELECT min(start) FROM {} WHERE unit = {} AND start >= {} GROUP BY unit",
                                     client_.table(kBlocks), unit, progress.horizon(unit)));
    return answer.has_more() ? std::optional(answer.number()) : std::nullopt;
}

Frame Reader::rows_like(const Frame& frame, const std::string& host, const std::optional<std::string>& run) const {
    const TimeRange interval{frame.start, frame.start + frame.span};
    const auto outlook = outlook_over(interval);
    Frame stored{.start = frame.start, .span = frame.span};
    for (const auto& rows : frame.data) {
        const Scan scan{&rows.dataset(), interval, rows.dataset().keys, {{std::string(kHostKey), {host}}}};
        auto result = empty_result(scan, {});
        if (outlook->progress.hours_horizon < interval.until) {
            read_sums(select(scan_sql(client_, scan, result, outlook->progress, run)), scan, result);
        }
        stored.data.push_back(std::move(result).rows());
    }
    return stored;
}

std::vector<std::string> Reader::origins_in(TimeRange interval, const std::string& host) const {
    std::vector<std::string> origins;
    for (const auto table : {kBlocks, kReceipts}) {
        for (auto answer = select(fmt::format("SELECT DISTINCT origin FROM {} WHERE {} AND host = {} AND origin != ''",
                                              client_.table(table), frames_in(interval), literal(host)));
             answer.has_more();) {
            origins.emplace_back(answer.text());
        }
    }
    return origins;
}

std::vector<Record> Reader::records(std::string_view collection, TimeRange range) const {
    return records_where(collection, fmt::format("until > {} AND since < {}", range.since, range.until));
}

std::vector<Summary> Reader::summaries(const SummaryScan& scan) const {
    return read_summaries(client_, scan);
}

std::optional<Record> Reader::record(std::string_view collection, std::string_view id) const {
    auto found = records_where(collection, "id = " + literal(id));
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<Record> Reader::records_where(std::string_view collection, const std::string& condition) const {
    std::vector<Record> found;
    for (auto answer = client_.select(fmt::format("SELECT id, since, until, revision, body FROM {} FINAL "
                                                  "WHERE collection = {} AND {} ORDER BY id",
                                                  client_.table(kRecords), literal(collection), condition),
                                      kBrief);
         answer.has_more();) {
        found.push_back({std::string(collection),
                         std::string(answer.text()),
                         {answer.number(), answer.number()},
                         answer.count(),
                         std::string(answer.text())});
    }
    return found;
}

}  // namespace inquest::clickhouse
