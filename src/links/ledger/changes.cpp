#include "links/ledger/changes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "links/ledger/ledger.h"

namespace inquest::ledger {
namespace {

constexpr double kShareOfRow = 0.2;
constexpr double kShareOfLink = 0.02;

// A rate this small beside the other period's is what a range's edge leaves of a start or an end.
constexpr double kNextToNothing = 0.02;

// TCP sends a packet again now and then on a healthy path too.
constexpr double kLeastLoss = 0.001;
constexpr double kRiseInLoss = 1.5;

Change::Side side_of(const Rows& rows, std::size_t row, Seconds seconds) {
    const auto value = [&](Value measure) { return static_cast<double>(rows.value(row, measure)); };
    const double by_retransmits = value(retransmits) / std::max(1.0, value(packets) + value(retransmits));
    const double by_bytes = (value(offered_bytes) - value(bytes)) / std::max(1.0, value(offered_bytes));
    return {8 * value(bytes) / static_cast<double>(seconds), rows.value(row, retransmits),
            std::max(by_retransmits, by_bytes)};
}

Change::Kind kind_of(const Change::Side& before, const Change::Side& after) {
    using enum Change::Kind;
    if (after.bits_per_second > before.bits_per_second) {
        return before.bits_per_second < after.bits_per_second * kNextToNothing ? started : grew;
    }
    if (after.lost_share > std::max(kLeastLoss, before.lost_share * kRiseInLoss)) {
        return squeezed;
    }
    return after.bits_per_second < before.bits_per_second * kNextToNothing ? stopped : fell;
}

double size_of(const Change& change) {
    return std::abs(change.after.bits_per_second - change.before.bits_per_second);
}

}  // namespace

std::string_view name_of(Change::Kind kind) {
    constexpr auto kNames = std::to_array<std::string_view>({"started", "grew", "squeezed", "fell", "stopped"});
    return kNames[static_cast<std::size_t>(kind)];
}

std::vector<Change> changes_between(const Rows& before, Seconds before_seconds, const Rows& after,
                                    Seconds after_seconds) {
    if (before_seconds <= 0 || after_seconds <= 0) {
        return {};
    }
    std::map<std::vector<std::string>, Change> by_keys;
    const auto add_period = [&](const Rows& rows, Seconds seconds, Change::Side Change::* side) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            std::vector<std::string> keys(rows.keys().size());
            for (std::size_t column = 0; column < keys.size(); ++column) {
                keys[column] = rows.key(row, column);
            }
            by_keys[keys].*side = side_of(rows, row, seconds);
        }
        return 8 * static_cast<double>(rows.total(bytes)) / static_cast<double>(seconds);
    };
    const double link_rate =
        std::max(add_period(before, before_seconds, &Change::before), add_period(after, after_seconds, &Change::after));

    std::vector<Change> changes;
    for (auto& [keys, change] : by_keys) {
        const double row_rate = std::max(change.before.bits_per_second, change.after.bits_per_second);
        if (size_of(change) > std::max(row_rate * kShareOfRow, link_rate * kShareOfLink)) {
            change.kind = kind_of(change.before, change.after);
            change.keys = keys;
            changes.push_back(std::move(change));
        }
    }
    std::stable_sort(changes.begin(), changes.end(), [](const Change& a, const Change& b) {
        return a.kind != b.kind ? a.kind < b.kind : size_of(a) > size_of(b);
    });
    return changes;
}

}  // namespace inquest::ledger
