#include "io/query/compare.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "alerting/detect/difference.h"
#include "base/error.h"
#include "base/text.h"
#include "core/job_data.h"
#include "core/unmatched.h"
#include "io/query/sides.h"
#include "io/query/storage.h"
#include "io/query/view.h"

namespace inquest {
namespace {

constexpr Seconds kBatches = 12;

// The chance that an answer about unchanged storage reports any change is meant to be at most 5%. The intervals are
// approximate, so they aim lower.
constexpr double kFalseChange = 0.03;

// The three parts are differences of estimates, so a change that is tiny beside the whole latency means nothing.
constexpr double kLeastPartOfLatency = 0.01;

constexpr auto kCompared =
    std::to_array<std::string_view>({"iops", "mean_ms", "p50_ms", "p99_ms", "queue_ms", "network_ms", "server_ms",
                                     "bits_per_second", "request_bytes", "failed_share", "device_ms"});
constexpr std::size_t kFirstPart = 4;
constexpr std::size_t kThroughput = 7;
constexpr std::size_t kRequestSize = 8;
constexpr std::size_t kDevice = 10;

// Throughput and size say nothing that the IOps do not, unless the size varies.
constexpr std::size_t kIndependentMeasures = 7;

// Storage drifts over minutes, and a period that is no longer than a drift cannot show it in its own scatter. So two
// periods of up to kDriftSeconds each must differ by this share, and longer ones by less.
constexpr double kDrift = 0.3;
constexpr double kDriftSeconds = 120;

using Measured = std::array<std::optional<double>, kCompared.size()>;
using GroupKey = std::vector<std::string>;

struct Comparison {
    enum class Outcome { too_little_data, unsteady, unchanged, higher, lower };

    std::string_view measure;
    std::optional<double> before;
    std::optional<double> after;
    // Shares of `before`: the change and its interval.
    std::optional<double> change;
    std::optional<double> change_low;
    std::optional<double> change_high;
    Outcome outcome = Outcome::too_little_data;

    const char* verdict() const {
        return std::array{"too little data", "too unsteady to tell", "no detectable change", "higher", "lower"}.at(
            static_cast<std::size_t>(outcome));
    }
};

struct Sampled {
    Measured whole;
    std::vector<Measured> batches;
    std::uint64_t ops = 0;
};

// Within a bucket, so that batches whose percentile shares a bucket still show how it varies.
std::optional<double> interpolated_quantile_ms(const Histogram& histogram, double quantile) {
    double rank = quantile * static_cast<double>(histogram.count());
    for (const auto& [index, count] : histogram.buckets()) {
        if (rank <= static_cast<double>(count)) {
            const auto lower = static_cast<double>(Histogram::lower_ns(index));
            const auto upper = static_cast<double>(Histogram::lower_ns(index + 1));
            return (lower + (upper - lower) * rank / static_cast<double>(count)) / 1e6;
        }
        rank -= static_cast<double>(count);
    }
    return std::nullopt;
}

Measured measure_row(const Rows& rows, std::size_t row, Seconds seconds) {
    const auto ratio = [&](std::size_t sum, std::size_t count, double unit = 1) {
        const auto divisor = static_cast<double>(rows.value(row, count));
        return divisor > 0 ? std::optional(static_cast<double>(rows.value(row, sum)) / divisor / unit) : std::nullopt;
    };
    const auto mean_ms = [&](std::size_t sum, std::size_t count) { return ratio(sum, count, 1e6); };
    return {static_cast<double>(rows.value(row, io::ops)) / static_cast<double>(seconds),
            mean_ms(io::total_ns, io::ops),
            interpolated_quantile_ms(rows.histogram(row), 0.5),
            interpolated_quantile_ms(rows.histogram(row), 0.99),
            mean_ms(io::queue_ns, io::split_ops),
            mean_ms(io::network_ns, io::split_ops),
            mean_ms(io::server_ns, io::split_ops),
            8 * static_cast<double>(rows.value(row, io::bytes)) / static_cast<double>(seconds),
            ratio(io::bytes, io::ops),
            ratio(io::failed, io::ops),
            mean_ms(io::device_ns, io::split_ops)};
}

GroupKey group_of(const Rows& rows, std::size_t row) {
    GroupKey key;
    for (std::size_t column = 0; column < rows.keys().size(); ++column) {
        key.emplace_back(rows.key(row, column));
    }
    return key;
}

std::map<GroupKey, Sampled> sample_side(const QueryInput& input, const Side& side) {
    const auto range = watched_part(input.history, side);
    const auto coverage = side_coverage(input.history, side);
    const Seconds rough = std::max<Seconds>(1, range.length() / kBatches);
    const auto scanned = select_requests(input.history, input.config,
                                         {.range = range,
                                          .step = round_down(rough, rough >= kHour     ? kHour
                                                                    : rough >= kMinute ? kMinute
                                                                                       : 1),
                                          .by = input.query.by,
                                          .where = side.conditions()});
    Rows whole(io::requests(), input.query.by);
    const auto skipped = half_watched_steps(input, side, scanned.range, scanned.step);
    for (const auto& [start, rows] : scanned.steps) {
        if (!skipped.contains(start)) {
            whole.merge(rows);
        }
    }
    std::map<GroupKey, Sampled> groups;
    const auto watched_from = [&](Seconds start) {
        return watched_seconds(
            coverage, kAnyProtocol,
            {std::max(start, scanned.range.since), std::min(start + scanned.step, scanned.range.until)});
    };
    Seconds watched = watched_seconds(coverage, kAnyProtocol, scanned.range);
    std::ranges::for_each(skipped, [&](Seconds start) { watched -= watched_from(start); });
    for (std::size_t row = 0; row < whole.size() && watched > 0; ++row) {
        groups[group_of(whole, row)] = {.whole = measure_row(whole, row, watched), .ops = whole.value(row, io::ops)};
    }
    for (Seconds start = round_down(scanned.range.since, scanned.step); start < scanned.range.until && !groups.empty();
         start += scanned.step) {
        const Seconds seconds = watched_from(start);
        if (2 * seconds <= scanned.step || skipped.contains(start)) {
            continue;
        }
        for (auto& [key, group] : groups) {
            group.batches.push_back({0.0});
            group.batches.back()[kThroughput] = 0;
        }
        if (const auto step = scanned.steps.find(start); step != scanned.steps.end()) {
            for (std::size_t row = 0; row < step->second.size(); ++row) {
                groups.at(group_of(step->second, row)).batches.back() = measure_row(step->second, row, seconds);
            }
        }
    }
    return groups;
}

std::vector<Condition> with_conditions(std::vector<Condition> where, const std::string& list) {
    std::vector<Condition> own;
    for (const auto part : split(list, ',')) {
        if (!list.empty()) {
            add_condition(own, Condition::parse(std::string(trim(part))));
        }
    }
    where.insert(where.end(), own.begin(), own.end());
    return where;
}

std::pair<Side, Side> sides_of(const QueryInput& input) {
    const Query& query = input.query;
    std::pair<Side, Side> sides{{query.range, with_conditions(query.where, query.option("a"))},
                                {query.range, with_conditions(query.where, query.option("b"))}};
    const auto at = query.option("at");
    const auto before = query.option("before");
    if (query.every > 0 || (!at.empty() && !before.empty()) || query.option("a").empty() != query.option("b").empty()) {
        throw bad_input("a comparison has two sides", "give --at, or --before, or both --a and --b; and no --every");
    }
    if (!before.empty()) {
        const auto dots = before.find("..");
        const Seconds since = parse_time(before.substr(0, dots), query.now);
        sides.first.range = {since, dots == std::string::npos ? since + query.range.length()
                                                              : parse_time(before.substr(dots + 2), query.now)};
        if (sides.first.range.length() <= 0 || (query.option("a").empty() && sides.first.range.overlaps(query.range))) {
            throw bad_input("--before must be a period that does not overlap --since and --until",
                            "write --before 3h..2h --since 1h");
        }
    } else if (!at.empty() || query.option("a").empty()) {
        const auto watched = watched_part(input.history, sides.first);
        const Seconds middle = at.empty() ? watched.since + watched.length() / 2 : parse_time(at, query.now);
        if (!at.empty() && (middle <= query.range.since || middle >= query.range.until)) {
            throw bad_input(fmt::format("--at ({}) is not between --since ({}) and --until", format_time(middle),
                                        format_time(query.range.since)));
        }
        sides.first.range.until = sides.second.range.since = std::max(middle, query.range.since + 1);
        sides.second.range.until = std::max(sides.second.range.until, sides.second.range.since + 1);
    }
    for (Side* side : {&sides.first, &sides.second}) {
        jobs::add_tasks(side->where, input.history, side->range);
    }
    return sides;
}

double drift_between(const QueryInput& input, const Side& first, const Side& second) {
    const auto shorter =
        std::min(watched_part(input.history, first).length(), watched_part(input.history, second).length());
    return first.range == second.range
               ? 0
               : kDrift * std::min(1.0, std::sqrt(kDriftSeconds / static_cast<double>(shorter)));
}

std::vector<double> batch_values(const Sampled& side, std::size_t measure) {
    std::vector<double> values;
    for (const auto& batch : side.batches) {
        if (batch[measure]) {
            values.push_back(*batch[measure]);
        }
    }
    return values;
}

double mean_of(const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Comparison compare_measure(const Sampled& a, const Sampled& b, std::size_t measure, double error_probability,
                           double drift) {
    const auto before = a.whole[measure];
    const auto after = b.whole[measure];
    Comparison result{kCompared[measure], before, after};
    if (!before || !after) {
        return result;
    }
    const double difference = *after - *before;
    const auto as_share = [&](double value) { return *before > 0 ? std::optional(value / *before) : std::nullopt; };
    result.change = as_share(difference);
    const auto batches_before = batch_values(a, measure);
    const auto batches_after = batch_values(b, measure);
    // The floor for drift already allows for most of what makes a short period's batches alike.
    const double most_correlation = 0.9 - 0.33 * std::pow(drift / kDrift, 2);
    if (auto margin = margin_of_difference(batches_before, batches_after, error_probability, most_correlation)) {
        // The margin holds for the batches' means. A whole side's percentile may rest on a few bad seconds instead.
        *margin += std::abs(difference - (mean_of(batches_after) - mean_of(batches_before)));
        const bool is_part = (measure >= kFirstPart && measure < kThroughput) || measure == kDevice;
        const double least = is_part ? kLeastPartOfLatency * a.whole[1].value_or(0) : 1e-9 * *before;
        // What is the same in every batch does not drift.
        margin = std::max({*margin, least, *margin > least ? drift * *before : 0});
        const bool is_double = std::abs(difference) > std::max(std::min(*before, *after), least);
        result.change_low = as_share(std::max(difference - *margin, -*before));
        result.change_high = as_share(difference + *margin);
        using enum Comparison::Outcome;
        result.outcome = std::abs(difference) > *margin ? (difference > 0 ? higher : lower)
                         : is_double                    ? unsteady
                                                        : unchanged;
    }
    return result;
}

std::string side_text(const Side& side) {
    std::string text = fmt::format("{} to {}", format_time(side.range.since), format_time(side.range.until));
    for (const auto& condition : side.where) {
        text += ", " + condition.text();
    }
    return text;
}

void sum_up(Table& table, const std::vector<Comparison>& comparisons, std::size_t key_columns) {
    using enum Comparison::Outcome;
    std::vector<std::string> changes;
    bool any_judged = false;
    bool any_unsteady = false;
    for (const auto& each : comparisons) {
        any_judged = any_judged || each.outcome != too_little_data;
        any_unsteady = any_unsteady || each.outcome == unsteady;
        // At an unchanged size, throughput would repeat the IOps.
        const bool is_repeated = key_columns == 0 && each.measure == kCompared[kThroughput] &&
                                 comparisons[kRequestSize].outcome == unchanged &&
                                 comparisons[0].outcome == each.outcome;
        if ((each.outcome == higher || each.outcome == lower) && !is_repeated) {
            changes.push_back(fmt::format("{} {}", each.measure,
                                          each.change ? fmt::format("{:+.1f}%", *each.change * 100) : each.verdict()));
        }
    }
    const bool is_open = changes.empty() && any_unsteady;
    table.title = !any_judged ? "Too little data to compare: each side needs requests over at least 5 seconds."
                  : is_open ? "Too unsteady to tell: the sides differ twofold or more, but one changes as much itself."
                  : changes.empty()  ? "No detectable change."
                  : key_columns == 0 ? fmt::format("Changed: {}.", join(changes, ", "))
                                     : fmt::format("{} of {} measures changed.", changes.size(), table.rows.size());
    if (key_columns == 0 && !changes.empty() && comparisons[kThroughput].outcome == unchanged &&
        comparisons[0].outcome != unchanged) {
        table.title += " As many bytes a second were moved.";
    }
    table.summary.push_back({{"changed", Column::Kind::flag, true},
                             any_judged && !is_open ? Cell(std::int64_t{!changes.empty()}) : Cell{}});
}

Table answer_compare(const QueryInput& input) {
    const Query& query = input.query;
    auto sides = sides_of(input);
    const auto left_out = leave_out_unwatched_hosts(input, sides.first, sides.second);
    const auto& [first, second] = sides;
    const double drift = drift_between(input, first, second);
    auto before = sample_side(input, first);
    auto after = sample_side(input, second);
    const std::pair has_requests(!before.empty(), !after.empty());

    std::vector<GroupKey> keys;
    for (const auto& [key, group] : before) {
        after[key];
    }
    for (const auto& [key, group] : after) {
        before[key];
        keys.push_back(key);
    }
    std::stable_sort(keys.begin(), keys.end(), [&](const GroupKey& a, const GroupKey& b) {
        return before.at(a).ops + after.at(a).ops > before.at(b).ops + after.at(b).ops;
    });

    using enum Column::Kind;
    Table table;
    if (!left_out.empty()) {
        table.notes.push_back(
            fmt::format("only hosts that were watched on both sides are compared, which leaves out {}{}",
                        left_out.front(), left_out.size() > 1 ? fmt::format(" and {} more", left_out.size() - 1) : ""));
    }
    if (query.limit > 0 && keys.size() > query.limit) {
        table.notes.push_back(fmt::format("{} lighter groups are left out", keys.size() - query.limit));
        keys.resize(query.limit);
    }
    for (const auto& field : query.by) {
        table.columns.push_back({field});
    }
    table.columns.insert(table.columns.end(), {{"measure"},
                                               {"before", count},
                                               {"after", count},
                                               {"change", share},
                                               {"change_low", share},
                                               {"change_high", share},
                                               {"verdict"}});
    std::vector<Comparison> comparisons;
    for (const auto& key : keys) {
        const bool has_device = before.at(key).whole[kDevice] > 0 || after.at(key).whole[kDevice] > 0;
        for (std::size_t measure = 0; measure < (has_device ? kCompared.size() : kDevice); ++measure) {
            auto& cells = table.rows.emplace_back();
            for (const auto& name : key) {
                cells.push_back(name.empty() ? Cell{} : Cell(name));
            }
            cells.emplace_back(std::string(kCompared[measure]));
            const auto& found = comparisons.emplace_back(
                compare_measure(before.at(key), after.at(key), measure,
                                kFalseChange / static_cast<double>(keys.size() * kIndependentMeasures), drift));
            for (const auto& figure : {found.before, found.after, found.change, found.change_low, found.change_high}) {
                cells.push_back(figure ? Cell(*figure) : Cell{});
            }
            cells.emplace_back(found.verdict());
        }
    }
    table.summary = {{{"before"}, side_text(first)}, {{"after"}, side_text(second)}};
    sum_up(table, comparisons, query.by.size());

    for (const auto& [side, found] : {std::pair(first, has_requests.first), {second, has_requests.second}}) {
        auto part = query;
        part.where = side.where;
        Table caveats{.range = part.range = side.range};
        note_unmatched_requests(caveats, {part, input.history, input.config}, found);
        add_storage_caveats(caveats, {part, input.history, input.config});
        std::copy_if(caveats.gaps.begin(), caveats.gaps.end(), std::back_inserter(table.gaps),
                     [&](const Gap& gap) { return std::count(table.gaps.begin(), table.gaps.end(), gap) == 0; });
        for (const auto& note : caveats.notes) {
            table.notes.push_back(is_about_unmatched(note)
                                      ? fmt::format("from {} to {}, {}", format_time(side.range.since),
                                                    format_time(side.range.until), note)
                                      : note);
        }
    }
    return table;
}

}  // namespace

QueryKind compare_query() {
    return {.name = "compare",
            .summary = "Whether storage changed between two periods, or differs between two sets of hosts or servers",
            .fields = request_fields(),
            .options = {{"at", "TIME", "Compare what came before this time with what came after (default: the middle)"},
                        {"before", "TIME..TIME", "Compare this period with the one of --since and --until"},
                        {"a", "FIELD=VALUE,...", "Compare what matches this, such as server=old-*, ..."},
                        {"b", "FIELD=VALUE,...", "... with what matches this"}},
            .can_be_limited = true,
            .answer = [](const QueryInput& input) {
                // Its sides may be two servers of different protocols.
                return input.query.option("a").find("server=") != std::string::npos
                           ? answer_compare(input)
                           : answer_for_one_protocol(input, answer_compare);
            }};
}

}  // namespace inquest
