#include "io/query/moments.h"

#include <algorithm>
#include <bit>

#include "core/own_host.h"
#include "io/model/acceptance.h"
#include "io/model/errors.h"
#include "io/model/promises.h"
#include "io/query/storage.h"

namespace inquest::io {
namespace {

constexpr Seconds kShortestPassingState = 3;
constexpr Seconds kRemembered = 7 * kDay;
constexpr double kSecondsToKnowUsual = 20;
constexpr double kLeastSlowedRequests = 5;

bool is_answer(const Rows& rows, std::size_t row) {
    return rows.value(row, ops) > 0 && rows.value(row, total_ns) > 0 && hold_of(rows.key(row, "error")) == Hold::none &&
           2 * failures_in(rows, row) < rows.value(row, ops);
}

std::pair<std::string, unsigned> kind_of(const Rows& rows, std::size_t row) {
    constexpr std::uint64_t kSmallestSize = 4096;
    const auto size =
        parse_number<std::uint64_t>(rows.key(row, "size")).value_or(rows.value(row, bytes) / rows.value(row, ops));
    return {std::string(rows.key(row, "op")), std::bit_width(std::max(size, kSmallestSize) - 1)};
}

Latency latency_of(const Rows& rows, std::size_t row) {
    const auto value = [&](Value measure) { return static_cast<double>(rows.value(row, measure)); };
    return {.ops = value(ops),
            .total_ns = value(total_ns),
            .split_ops = value(split_ops),
            .parts = {value(queue_ns), value(network_ns), value(server_ns) + value(device_ns)},
            .slowest_ns = rows.histogram(row).quantile_ns(1).value_or(value(total_ns) / value(ops))};
}

void add_wait(Moment::Waits& waits, std::string_view error, double oldest_ns) {
    const Hold hold = hold_of(error);
    double& longest_ns = hold == Hold::none        ? waits.reply_ns
                         : hold == Hold::lock      ? waits.lock_ns
                         : hold == Hold::limit     ? waits.limit_ns
                         : hold == Hold::try_later ? waits.try_later_ns
                                                   : waits.restart_ns;
    if (oldest_ns > longest_ns && (hold == Hold::restart || (hold == Hold::try_later && waits.restart_ns == 0))) {
        waits.error = error;
    }
    longest_ns = std::max(longest_ns, oldest_ns);
}

void add_connection(Moment& moment, const Rows& rows) {
    StateTally tally;
    tally.add(rows);
    moment.connection = {tally.state(), tally.reason_for(tally.state())};
    for (const auto state : rpc::kStates) {
        const auto seconds = std::min(static_cast<Seconds>(tally.seconds_in(state)), moment.range.length());
        if (seconds >= kShortestPassingState && state != moment.connection.state && explains_waiting(state)) {
            moment.passing = {std::string(state), tally.reason_for(std::string(state))};
            moment.passing_seconds = seconds;
        }
    }
}

}  // namespace

std::vector<Condition> Place::narrowing(std::vector<Condition> where) const {
    where.insert(where.end(), {{"host", host}, {"server", server}});
    return where;
}

Scanned Place::calls(const History& history, const Config& config, const std::vector<Condition>& where, TimeRange range,
                     Seconds step) const {
    Selection selection{&connections(), range, step, {"state", "reason", "method"}, narrowing({{"program", protocol}})};
    if (protocol != kNfs) {
        const std::string field(kConnectionField);
        const auto own = texts_in(
            select_requests(history, config, {.range = range, .by = {field}, .where = narrowing(where)}).rows(), field);
        if (!own.empty() && !own.contains("") && !own.contains(std::string(kOther))) {
            selection.filters = {{field, {own.begin(), own.end()}}};
        }
    }
    return select(history, selection);
}

MomentReader::MomentReader(const History& history, const Config& config, std::vector<Condition> where, Place place)
    : history_(history), config_(config), where_(place.narrowing(std::move(where))), place_(std::move(place)) {
    where_.push_back({std::string(kProtocolField), place_.protocol});
}

Scanned MomentReader::requests_in(TimeRange range, Seconds step, std::vector<std::string> more_keys) const {
    more_keys.insert(more_keys.end(), {"op", "size", "error"});
    return select_requests(history_, config_,
                           {.range = range, .step = step, .by = std::move(more_keys), .where = where_});
}

Scanned MomentReader::calls_in(const Scanned& requests) const {
    return is_local_disk(place_.server) ? Scanned{}
                                        : place_.calls(history_, config_, where_, requests.range, requests.step);
}

// What was seen while the connection was in trouble is usual only if little else is known.
void MomentReader::learn_usual(const Scanned& studied, const Scanned& its_calls) {
    std::map<Kind, std::vector<Level>> levels;
    std::map<Kind, std::vector<Level>> untroubled;
    const bool has_new_level = !is_accepted(config_, place_.server, studied.range.since);
    const auto learn = [&](const Scanned& scanned, const Scanned& calls) {
        for (const auto& [start, rows] : scanned.steps) {
            if (has_new_level && is_accepted(config_, place_.server, start)) {
                continue;
            }
            std::map<Kind, Latency> sums;
            for (std::size_t row = 0; row < rows.size(); ++row) {
                if (is_answer(rows, row)) {
                    sums[kind_of(rows, row)].add(latency_of(rows, row));
                }
            }
            StateTally tally;
            if (const auto own = calls.steps.find(start); own != calls.steps.end()) {
                tally.add(own->second);
            }
            for (const auto& [kind, sum] : sums) {
                levels[kind].push_back(
                    {sum.mean_ns(), sum.mean_parts(), std::min(sum.ops, static_cast<double>(scanned.step))});
                if (!explains_waiting(tally.state())) {
                    untroubled[kind].push_back(levels[kind].back());
                }
            }
        }
    };
    learn(studied, its_calls);
    const Seconds minutes_until = round_down(studied.range.since, kMinute);
    const Seconds hours_until = round_down(minutes_until, kHour) - kHour;
    for (const auto& earlier : {requests_in({hours_until, minutes_until}, kMinute),
                                requests_in({hours_until - kRemembered, hours_until}, kHour)}) {
        if (!earlier.steps.empty()) {
            learn(earlier, calls_in(earlier));
        }
    }
    for (auto& [kind, all] : levels) {
        const auto well = untroubled[kind].empty() ? Level{} : usual_among(std::move(untroubled[kind]));
        const auto any = usual_among(std::move(all));
        const bool is_untroubled = well.seconds >= std::min(kSecondsToKnowUsual, any.seconds / 2);
        usual_[kind] = {is_untroubled ? well : any, is_untroubled};
    }
}

bool MomentReader::knows_usual() const {
    return std::ranges::any_of(usual_, [](const auto& entry) {
        return entry.second.is_untroubled && entry.second.seconds >= kSecondsToKnowUsual;
    });
}

void MomentReader::add_requests(Moment& moment, const Rows& rows) const {
    std::map<std::string_view, std::uint64_t> errors;
    std::map<std::string_view, Latency> by_op;
    double troubled_usual_ns = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto error = rows.key(row, "error");
        add_wait(moment.waits, error, static_cast<double>(rows.value(row, oldest_ns)));
        if (const auto failures = failures_in(rows, row); failures > 0) {
            moment.failed += failures;
            errors[error] += failures;
        }
        if (!is_answer(rows, row)) {
            continue;
        }
        auto latency = latency_of(rows, row);
        const auto found = usual_.find(kind_of(rows, row));
        const auto usual = found != usual_.end() ? found->second : Usual{{latency.mean_ns(), latency.mean_parts()}};
        latency.usual_total_ns = usual.mean_ns * latency.ops;
        if (usual.parts) {
            latency.usual_split_ops = latency.ops;
            latency.usual_parts = usual.parts->scaled(latency.ops);
        }
        moment.latency.add(latency);
        by_op[rows.key(row, "op")].add(latency);
        troubled_usual_ns += usual.is_untroubled ? 0 : latency.total_ns;
    }
    moment.has_untroubled_usual = 2 * troubled_usual_ns <= moment.latency.total_ns;
    for (const auto& [name, own] : by_op) {
        const auto lost_ns = [](const Latency& latency) { return latency.total_ns - latency.usual_total_ns; };
        if (own.ops >= kLeastSlowedRequests && own.is_slower(kSlowRatio) && lost_ns(own) > lost_ns(moment.slowed)) {
            moment.slowed = own;
            moment.slowed_op = name;
        }
    }
    if (!errors.empty()) {
        moment.error = std::ranges::max_element(errors, {}, [](const auto& entry) { return entry.second; })->first;
    }
}

void MomentReader::mark_broken_promises(const Scanned& requests, std::vector<Moment>& moments) const {
    for (const auto& promise : config_.get<Promises>()) {
        std::map<Seconds, Histogram> windows;
        for (const auto& [start, rows] : requests.steps) {
            for (std::size_t row = 0; row < rows.size(); ++row) {
                if (is_answer(rows, row) && is_promised_for(promise.match, promise.max_size, rows, row)) {
                    windows[round_down(start, promise.window)].merge(rows.histogram(row));
                }
            }
        }
        const auto limit_ns = static_cast<double>(promise.limit_ns);
        for (auto& moment : moments) {
            const auto window = windows.find(round_down(moment.range.since, promise.window));
            if (window != windows.end() && window->second.quantile_ns(promise.quantile) > limit_ns) {
                moment.broken_promise_ns = std::min(limit_ns, moment.broken_promise_ns.value_or(limit_ns));
            }
        }
    }
}

MomentReader::Read MomentReader::read(TimeRange range, Seconds step) {
    std::vector<std::string> promised_by;
    if (!config_.get<Promises>().empty()) {
        promised_by = {"tenant", "server", "mount", "protocol"};
    }
    const auto requests = requests_in(range, step, promised_by);
    const auto calls = calls_in(requests);
    if (usual_.empty()) {
        learn_usual(requests, calls);
    }
    Read read{requests.step};
    for (const auto& [start, rows] : requests.steps) {
        if (rows.empty()) {
            continue;
        }
        auto& moment = read.moments.emplace_back(
            Moment{{std::max(start, requests.range.since), std::min(start + requests.step, requests.range.until)}});
        moment.is_of_disk = is_local_disk(place_.server);
        add_requests(moment, rows);
        if (const auto own = calls.steps.find(start); own != calls.steps.end()) {
            add_connection(moment, own->second);
        }
    }
    mark_broken_promises(requests, read.moments);
    return read;
}

}  // namespace inquest::io
