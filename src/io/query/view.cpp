#include "io/query/view.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "core/limit.h"
#include "core/tabulate.h"
#include "io/model/settings.h"
#include "teams/owner_fields.h"
#include "teams/tenants.h"

namespace inquest {
namespace {

// What its rows would have under the keys that its datasets lack.
const std::map<std::string_view, std::string_view> kKeysOfNfs{{io::kProtocolField, io::kNfs},
                                                              {io::kConnectionField, ""}};

class AllProtocols : public History {
public:
    explicit AllProtocols(const History& stored) : stored_(stored) {}

    Scanned scan(const Scan& scan) const override {
        const auto excludes_nfs = [](const Filter& filter) {
            return kKeysOfNfs.contains(filter.key) && !filter.accepts(kKeysOfNfs.at(filter.key));
        };
        if ((scan.dataset != &io::requests() && scan.dataset != &io::slowest()) ||
            std::ranges::any_of(scan.where, excludes_nfs)) {
            return stored_.scan(scan);
        }
        auto sum = scan_nfs(scan);
        if (std::ranges::count(scan.where, Filter{std::string(io::kProtocolField), {std::string(io::kNfs)}}) > 0) {
            return sum;
        }
        auto more = stored_.scan(scan);
        if (std::pair(more.step, more.range.length()) > std::pair(sum.step, sum.range.length())) {
            std::swap(sum, more);
        }
        for (const auto& [start, rows] : more.steps) {
            const Seconds own = sum.step == 0 ? sum.range.since : round_down(start, sum.step);
            sum.steps.try_emplace(own, *scan.dataset, scan.by).first->second.merge(rows);
        }
        return sum;
    }

    std::vector<Coverage> coverage(TimeRange range) const override { return stored_.coverage(range); }
    std::vector<Record> records(std::string_view collection, TimeRange range) const override {
        return stored_.records(collection, range);
    }
    std::vector<Summary> summaries(const SummaryScan& scan) const override { return stored_.summaries(scan); }
    const Limit* limit() const override { return stored_.limit(); }

private:
    Scanned scan_nfs(const Scan& scan) const {
        Scan own = scan;
        own.dataset = scan.dataset == &io::requests() ? &io::nfs_requests() : &io::nfs_slowest();
        std::vector<DerivedField> lacking;
        for (const auto& [key, text] : kKeysOfNfs) {
            std::erase(own.by, key);
            lacking.push_back(
                {std::string(key), {}, [fixed = text](const Rows&, std::size_t) { return std::string(fixed); }});
        }
        std::erase_if(own.where, [](const Filter& filter) { return kKeysOfNfs.contains(filter.key); });
        auto result = stored_.scan(own);
        if (own.by != scan.by) {
            result.keys = scan.by;
            for (auto& [start, rows] : result.steps) {
                rows = regroup(rows, scan.by, {}, lacking);
            }
        }
        return result;
    }

    const History& stored_;
};

std::vector<Coverage> admitted_coverage(const History& history, TimeRange range, const std::vector<Condition>& where) {
    auto coverage = history.coverage(range);
    std::erase_if(coverage, [&](const Coverage& interval) {
        const auto protocol = io::protocol_of(interval.source);
        return !protocol || std::ranges::any_of(where, [&](const Condition& condition) {
            return (condition.field == kHostKey && !condition.accepts(interval.host)) ||
                   (condition.field == io::kProtocolField && !condition.accepts(*protocol));
        });
    });
    return coverage;
}

}  // namespace

Scanned select_requests(const History& history, const Config& config, Selection selection) {
    selection.dataset = selection.dataset != nullptr ? selection.dataset : &io::requests();
    selection.derived.push_back(tenant_field(config, selection.dataset->keys));
    return select_by_owner(AllProtocols(history), config, selection);
}

Rows requests_with_others(const History& history, const Config& config, const Selection& selection) {
    auto rows = select_requests(history, config, selection).rows();
    if (history.limit() == nullptr) {
        return rows;
    }
    const auto all =
        select_requests(whole_of(history), config, {.range = selection.range, .where = selection.where}).rows();
    std::array<std::uint64_t, io::value_count> rest{};
    for (const auto measure : {io::ops, io::bytes, io::total_ns}) {
        rest[measure] = all.total(measure) - std::min(all.total(measure), rows.total(measure));
    }
    if (rest[io::ops] > 0) {
        rows.add(rows.row(std::vector(rows.keys().size(), kOthers)), rest);
    }
    return rows;
}

std::vector<Coverage> storage_coverage(const History& history, TimeRange range, const std::vector<Condition>& where) {
    auto coverage = admitted_coverage(history, range, where);
    std::erase_if(coverage, [](const Coverage& interval) { return !interval.problem.empty(); });
    return coverage;
}

void add_storage_caveats(Table& table, const QueryInput& input) {
    check_owner_filters(table, input);
    std::set<std::string, std::greater<>> sources;
    for (const auto& interval : admitted_coverage(input.history, table.range, input.query.where)) {
        sources.insert(interval.source);
    }
    if (sources.empty()) {
        const auto chosen = std::ranges::find(input.query.where, io::kProtocolField, &Condition::field);
        sources.insert(
            io::source_of(chosen == input.query.where.end() || chosen->accepts(io::kNfs) ? io::kNfs : chosen->pattern));
    }
    for (const auto& source : sources) {
        Table own{.range = table.range, .notes = std::move(table.notes)};
        add_caveats(own, input, source);
        table.notes = std::move(own.notes);
        const auto told = table.gaps.size();
        for (auto& gap : own.gaps) {
            // An agent that was away leaves the same gap in each, to within a second.
            const auto earlier = std::span(table.gaps).first(told);
            const auto same = std::ranges::find_if(earlier, [&](const Gap& each) {
                return each.host == gap.host && each.reason == gap.reason &&
                       std::abs(each.range.since - gap.range.since) <= 1 &&
                       std::abs(each.range.until - gap.range.until) <= 1;
            });
            if (same != earlier.end()) {
                same->range = {std::min(same->range.since, gap.range.since),
                               std::max(same->range.until, gap.range.until)};
            } else if (sources.size() == 1 || gap.reason != io::kNoNfsClient) {
                table.gaps.push_back(std::move(gap));
            }
        }
    }
}

std::string watched_in_words(const QueryInput& input) {
    std::set<std::string> watched;
    std::map<std::string, std::string> problems;
    for (const auto& interval : admitted_coverage(input.history, input.query.range, input.query.where)) {
        const auto protocol = io::protocol_of(interval.source).value_or("");
        if (!interval.range.overlaps(input.query.range)) {
            continue;
        }
        if (interval.problem.empty() || interval.problem == io::kNoNfsClient) {
            watched.insert(protocol);
        } else {
            problems[protocol] =
                fmt::format("On {}, {} was not always watched: {}.", interval.host, protocol, interval.problem);
        }
    }
    std::string text = watched.empty() ? "No protocol was watched."
                                       : fmt::format("Only these protocols were watched: {}.",
                                                     join({watched.begin(), watched.end()}, ", "));
    for (const auto& [protocol, problem] : problems) {
        text += " " + problem;
    }
    return text;
}

Table answer_for_one_protocol(const QueryInput& input, Table (*answer)(const QueryInput&)) {
    auto query = input.query;
    const std::string field(io::kProtocolField);
    const auto names_it = [&](const auto& option) { return option.second.find(field + "=") != std::string::npos; };
    if (std::ranges::count(query.by, field) + std::ranges::count(query.where, field, &Condition::field) > 0 ||
        std::ranges::any_of(query.options, names_it)) {
        return answer(input);
    }
    const auto all =
        select_requests(input.history, input.config, {.range = query.range, .by = {field}, .where = query.where})
            .rows();
    const auto used = heaviest(all, all.size());
    std::vector<std::string> names;
    for (std::size_t row = 0; row < used.size(); ++row) {
        names.emplace(used.key(row, 0) == io::kNfs ? names.begin() : names.end(), used.key(row, 0));
    }
    if (names.size() < 2) {
        return answer(input);
    }
    query.where.push_back({field, names.front()});
    auto table = answer({query, input.history, input.config});
    table.notes.push_back(fmt::format("this is about {} alone; there are also requests of {}, for --where protocol={}",
                                      names.front(), join({names.begin() + 1, names.end()}, " and "), names[1]));
    return table;
}

double io::backstop_ns(const Config& config) {
    return static_cast<double>(config.get<StorageConfig>().slow_part_ns);
}

}  // namespace inquest
