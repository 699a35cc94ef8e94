#include "links/query/comparison.h"

#include <algorithm>

#include "base/apportion.h"

namespace inquest {
namespace {

Seconds seconds_watched(const LinkPeriod& period, std::string_view host) {
    const auto found = period.watched_seconds.find(host);
    return found == period.watched_seconds.end() ? 0 : found->second;
}

bool is_mostly_watched(const LinkPeriod& period, std::string_view host) {
    return 2 * seconds_watched(period, host) >= std::max<Seconds>(1, period.balance.seconds);
}

bool is_watched_in_both(const LinkPeriod& period, const LinkPeriod& other, std::string_view host) {
    return is_mostly_watched(period, host) && is_mostly_watched(other, host);
}

bool are_all_mostly_watched(const LinkPeriod& period, const LinkPeriod& other) {
    const auto in_both = [&](const auto& host) { return is_watched_in_both(period, other, host.first); };
    return std::ranges::all_of(period.watched_seconds, in_both) && std::ranges::all_of(other.watched_seconds, in_both);
}

Comparison::Side side_of(const LinkPeriod& period, const LinkPeriod& other, const ledger::Places& places,
                         Rows& left_out) {
    Comparison::Side side{.seconds = period.balance.seconds};
    const Rows& entries = period.entries;
    const auto host_column = entries.column(kHostKey);
    const bool are_all_watched = are_all_mostly_watched(period, other);
    std::vector<std::string_view> keys(entries.keys().size());
    for (std::size_t row = 0; row < entries.size(); ++row) {
        for (std::size_t column = 0; column < keys.size(); ++column) {
            keys[column] = entries.key(row, column);
        }
        const auto host = keys[host_column];
        // What a limited reader may not see can be of any host.
        if (host == kOthers && are_all_watched) {
            side.entries.add(side.entries.row(keys), entries, row);
            continue;
        }
        const bool has_agent = period.watched_seconds.contains(host) || other.watched_seconds.contains(host);
        // What a host without an agent begins is seen by its peer.
        const auto witness = has_agent ? host : places.host_of(entries.key(row, "peer"));
        if (!is_watched_in_both(period, other, witness)) {
            keys[host_column] = witness.empty() ? host : witness;
            left_out.add(left_out.row(keys), entries, row);
        } else if (!has_agent || entries.key(row, "user") != ledger::kUnwatched) {
            std::array<std::uint64_t, ledger::value_count> values{};
            const auto watched = seconds_watched(period, witness);
            std::ranges::transform(entries.values(row), values.begin(), [&](std::uint64_t value) {
                return value + scaled(value, std::max(side.seconds, watched) - watched, watched);
            });
            side.entries.add(side.entries.row(keys), values);
        }
    }
    return side;
}

}  // namespace

Comparison compare(const LinkReport& before, const LinkReport& after) {
    const auto earlier = before.total();
    const auto later = after.total();
    Comparison comparison;
    comparison.before = side_of(earlier, later, before.watch.places, comparison.left_out);
    comparison.after = side_of(later, earlier, after.watch.places, comparison.left_out);
    return comparison;
}

}  // namespace inquest
