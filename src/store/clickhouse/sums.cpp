#include "store/clickhouse/sums.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "store/clickhouse/schema.h"

namespace inquest::clickhouse {

// A host's receipts are on the shard that has its blocks, so each shard decides alone.
std::string not_rolled_before(const Client& client, Seconds unit, Seconds window, const std::string& candidates) {
    return fmt::format(
        "({0}) NOT IN (SELECT {0} FROM {1} WHERE unit = {3} AND era < {4} AND (start, host) IN "
        "(SELECT start, host FROM {2} WHERE unit = {3} AND era >= {4} AND {5}))",
        kFrameName, client.local_table(kReceipts), client.local_table(kBlocks), unit, window, candidates);
}

bool Unfolding::is_of_block(const std::string& key) const {
    return key == kHostKey || std::ranges::count(dataset_.lead_keys, key) > 0;
}

std::string Unfolding::key(const std::string& name) {
    if (name == kHostKey) {
        return "host";
    }
    const auto& leads = dataset_.lead_keys;
    if (const auto lead = std::ranges::find(leads, name); lead != leads.end()) {
        return fmt::format("lead_{}", lead - leads.begin());
    }
    const auto found = std::ranges::find(dataset_.keys, name);
    if (found == dataset_.keys.end()) {
        throw Error(fmt::format("rows of {} have no key '{}'", dataset_.name, name));
    }
    return fmt::format("k{}", *keys_.insert(found - dataset_.keys.begin()).first);
}

std::string Unfolding::array_of(const std::string& name) const {
    return fmt::format("key_{}", std::ranges::find(dataset_.keys, name) - dataset_.keys.begin());
}

std::vector<std::string> Unfolding::sums() const {
    std::vector<std::string> sums;
    sums.reserve(dataset_.measures.size());
    for (const auto& measure : dataset_.measures) {
        sums.push_back(
            fmt::format("{0}(v{1}) AS sum_{1}", measure.merge == Measure::Merge::sum ? "sum" : "max", sums.size()));
    }
    if (dataset_.has_histogram) {
        sums.emplace_back("sumMap(row_buckets, row_counts) AS latencies");
    }
    return sums;
}

// An array is empty if it would hold nothing but unknowns or zeros, or if the release that wrote it had no such field.
std::string Unfolding::from(const Client& client, const std::string& of_blocks, const std::string& of_rows) const {
    std::vector<std::string> arrays;
    arrays.reserve(keys_.size() + dataset_.measures.size() + 1);
    for (const auto key : keys_) {
        arrays.push_back(fmt::format("arrayResize(key_{0}, size) AS k{0}", key));
    }
    for (std::size_t measure = 0; measure < dataset_.measures.size(); ++measure) {
        arrays.push_back(fmt::format("arrayResize(value_{0}, size) AS v{0}", measure));
    }
    if (dataset_.has_histogram) {
        arrays.emplace_back("buckets AS row_buckets, counts AS row_counts");
    }
    // Unless WHERE has `era`, ClickHouse 18 drops that column before FINAL has used it.
    return fmt::format("FROM {} FINAL ARRAY JOIN {} PREWHERE {} WHERE NOT ignore(era) AND {}", client.table(kBlocks),
                       join(arrays, ", "), of_blocks, of_rows);
}

}  // namespace inquest::clickhouse
