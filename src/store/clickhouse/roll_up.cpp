#include <fmt/core.h>

#include "base/text.h"
#include "store/clickhouse/layout.h"
#include "store/clickhouse/maintenance.h"
#include "store/clickhouse/schema.h"
#include "store/clickhouse/sums.h"

namespace inquest::clickhouse {
namespace {

// Long enough that a hub seldom has to insert again because its ingest window was sealed meanwhile.
constexpr Seconds kSealAfter = 3 * kMinute;

// What one statement sums, so that its memory does not grow with the fleet.
constexpr std::uint64_t kRowsAtOnce = 5'000'000;

// Some hosts' blocks of one dataset.
struct Share {
    std::string dataset;
    std::string first_host;
    std::string last_host;
    TimeRange starts;
    std::uint64_t rows = 0;
};

// The roll-up of one unit's blocks of some ingest windows. First it writes a receipt for each frame that has none, and
// then it sums the frames of those receipts. The sums are named after the ingest windows, so that doing it again
// replaces them.
class RollUp {
public:
    RollUp(Client& client, Seconds unit, TimeRange windows) : client_(client), unit_(unit), windows_(windows) {}

    void run() {
        const auto of_windows = fmt::format("era < {}", windows_.until);
        client_.derive(fmt::format(
            "INSERT INTO {0} SELECT unit, {1}, toUInt64({2}) FROM {3} WHERE unit = {4} AND era >= {2} AND {5} AND {6} "
            "GROUP BY unit, {1}",
            client_.table(kReceipts), kFrameName, windows_.since, client_.table(kBlocks), unit_, of_windows,
            not_rolled_before(client_, unit_, windows_.since, of_windows)));
        for (const auto& share : shares()) {
            client_.derive(sum_sql(share));
        }
    }

private:
    // A retry may have moved a frame to a later ingest window since its receipt was written.
    std::string candidates() const { return fmt::format("unit = {} AND era >= {}", unit_, windows_.since); }

    // GLOBAL, because a new shard takes the receipts of hosts whose blocks are still on an old one.
    std::string has_receipt(const std::string& narrowing) const {
        return fmt::format("({0}) GLOBAL IN (SELECT {0} FROM {1} WHERE unit = {2} AND era = {3} AND {4})", kFrameName,
                           client_.table(kReceipts), unit_, windows_.since, narrowing);
    }

    std::vector<Share> shares() {
        std::vector<Share> shares;
        for (auto answer = client_.select(
                 fmt::format("SELECT dataset, host, min(start), max(start), sum(size) FROM {} WHERE {} AND {} "
                             "GROUP BY dataset, host ORDER BY dataset, host",
                             client_.table(kBlocks), candidates(), has_receipt("1")));
             answer.has_more();) {
            const std::string dataset(answer.text());
            const std::string host(answer.text());
            const TimeRange starts{answer.number(), answer.number() + 1};
            if (shares.empty() || shares.back().dataset != dataset || shares.back().rows >= kRowsAtOnce) {
                shares.push_back({dataset, host, host, starts});
            }
            Share& share = shares.back();
            share.last_host = host;
            share.starts = {std::min(share.starts.since, starts.since), std::max(share.starts.until, starts.until)};
            share.rows += answer.count();
        }
        return shares;
    }

    std::string sum_sql(const Share& share) const {
        const Dataset* dataset = find_stored(client_.catalog(), share.dataset);
        if (dataset == nullptr) {
            throw Error(fmt::format("a later release has stored '{}', and must roll it up", share.dataset));
        }
        Unfolding unfolding(*dataset);
        std::string columns = "unit, dataset, lead_0, lead_1, start, host, number, era, size";
        std::string arrays;
        std::string keys;
        for (std::size_t key = 0; key < dataset->keys.size(); ++key) {
            if (const auto& name = dataset->keys[key]; !unfolding.is_of_block(name)) {
                columns += fmt::format(", key_{}", key);
                arrays += fmt::format(", groupArray({})", unfolding.key(name));
                keys += ", " + unfolding.key(name);
            }
        }
        for (std::size_t measure = 0; measure < dataset->measures.size(); ++measure) {
            columns += fmt::format(", value_{}", measure);
            arrays += fmt::format(", groupArray(sum_{})", measure);
        }
        if (dataset->has_histogram) {
            columns += ", buckets, counts";
            arrays += ", groupArray(tupleElement(latencies, 1)), groupArray(tupleElement(latencies, 2))";
        }
        const auto of_share =
            fmt::format("start >= {} AND start < {} AND host >= {} AND host <= {}", share.starts.since,
                        share.starts.until, literal(share.first_host), literal(share.last_host));
        const auto of_blocks =
            fmt::format("{} AND dataset = {} AND {}", candidates(), literal(dataset->name), of_share);
        const auto sums = fmt::format(
            "SELECT toInt64(intDiv(start, {0}) * {0}) AS slot, lead_0, lead_1, host{1}, {2} {3} "
            "GROUP BY slot, lead_0, lead_1, host{1}",
            windows_.length(), keys, join(unfolding.sums(), ", "),
            unfolding.from(client_, of_blocks, has_receipt(of_share)));
        return fmt::format(
            "INSERT INTO {0} ({1}) SELECT toUInt64({2}) AS new_unit, {3}, lead_0, lead_1, slot, host, "
            "toUInt64({4}) AS new_number, toUInt64({4}) AS new_era, count(){5} FROM ({6}) "
            "GROUP BY slot, lead_0, lead_1, host",
            client_.table(kBlocks), columns, windows_.length(), literal(dataset->name), windows_.since, arrays, sums);
    }

    Client& client_;
    Seconds unit_;
    TimeRange windows_;
};

// The first ingest window in the range that has blocks of this unit, or the range's end.
Seconds first_window(Client& client, Seconds unit, TimeRange windows) {
    auto answer =
        client.select(fmt::format("SELECT min(era) FROM {} WHERE unit = {} AND era >= {} AND era < {} "
                                  "GROUP BY unit",
                                  client.table(kBlocks), unit, windows.since, windows.until));
    return answer.has_more() ? answer.number() : windows.until;
}

}  // namespace

void roll_up(Client& client, Progress progress, Seconds now) {
    progress = advance(client, progress, {.sealed = round_down(now - kSealAfter, kMinute)});
    for (const Seconds unit : {Seconds{1}, kMinute}) {
        const Seconds coarser = unit * 60;
        const Seconds end = round_down(unit == 1 ? progress.sealed : progress.seconds_rolled, coarser);
        while (progress.rolled(unit) < end) {
            const Seconds first = round_down(first_window(client, unit, {progress.rolled(unit), end}), coarser);
            if (first < end) {
                RollUp(client, unit, {first, first + coarser}).run();
            }
            Progress done;
            done.rolled(unit) = std::min(first + coarser, end);
            progress = advance(client, progress, done);
        }
    }
}

}  // namespace inquest::clickhouse
