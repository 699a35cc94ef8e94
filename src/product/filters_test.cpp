// Filters that a store applies give what filtering all rows afterwards would.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/health_data.h"
#include "core/shared_scans.h"
#include "io/query/storage.h"
#include "io/query/view.h"
#include "product/modules.h"
#include "store/sqlite/scratch_store_test.h"
#include "teams/tenants.h"

namespace inquest {
namespace {

std::multiset<std::string> sums_in(const Scanned& scanned) {
    std::multiset<std::string> lines;
    for (const auto& [start, rows] : scanned.steps) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            auto line = fmt::format("{} {}", start, rows.value(row, 0));
            std::ranges::for_each(scanned.keys,
                                  [&](const auto& key) { line += fmt::format(" {}", rows.key(row, key)); });
            lines.insert(line);
        }
    }
    return lines;
}

// Six hosts with a frame every 20 minutes for two days, in which jobs move from host to host.
struct FilteredStore : ScratchStore {
    static constexpr Seconds kLength = 2 * kDay;

    FilteredStore() {
        store = SqliteStore::open_for_writing(directory, product().catalog());
        retention.seconds = 10 * kDay;
        config.edit<Tenants>() = {{"acme", {{{"job", {"vm:a*"}}}}}, {"ops", {{{"program", {"*sync"}}}}}};
        for (int host = 0; host < 6; ++host) {
            std::vector<NumberedFrame> frames;
            frames.reserve(kLength / (kHour / 3));
            for (Seconds start = kStart; start < kStart + kLength; start += kHour / 3) {
                frames.push_back({static_cast<std::uint64_t>(start), frame_of(host, start)});
            }
            store->append({fmt::format("h{}", host), "1"}, frames);
        }
        maintain(kStart + kLength - 3 * kHour);
        store->append({"h0", "2"}, std::array{NumberedFrame{1, frame_of(3, kStart + 5 * kHour)}});
    }

    static Frame frame_of(int host, Seconds start) {
        const auto turn = (host + start / (10 * kHour)) % 6;
        Frame made{.start = start};
        Rows& rows = made.rows(io::nfs_requests());
        rows.add({"qemu", "", "qemu", fmt::format("vm:{}{}", turn % 2 == 0 ? "a" : "b", turn)}, {1 + start % 7UL});
        rows.add({turn == 1 ? "7001" : fmt::format("u{}", turn), "", turn == 2 ? "rsync" : "cp",
                  fmt::format("{}:{}", turn < 5 ? "slurm" : "pbs", 40 + turn)},
                 {10});
        made.rows(aliases::dataset()).add({"user", "7001", fmt::format("u{}", host % 2)}, {1});
        for (int extra = 0; extra < 3; ++extra) {
            made.count_loss("test", std::to_string(extra), 1);
        }
        return made;
    }

    Config config;
};

RC_GTEST_PROP(Filters, InTheStoreGiveWhatFilteringAfterwardsDoes, ()) {
    static const FilteredStore filled;
    const auto hour = [] { return *rc::gen::resize(100, rc::gen::inRange<Seconds>(0, 48)) * kHour; };
    const Seconds since = FilteredStore::kStart + hour();
    const auto condition = Condition::parse(*rc::gen::element<std::string>(
        "user=u0", "user=u1", "user=7001", "user=u*", "job=42", "job=45", "job=vm:b*", "job!=vm:a0", "tenant=acme",
        "tenant=ops", "tenant=vm:b3", "tenant=u1", "tenant=v*", "tenant=a*", "host=h2"));
    Selection selection{.dataset = &io::nfs_requests(),
                        .range = {since, since + kMinute + hour() / 2},
                        .step = *rc::gen::element<Seconds>(0, kMinute, 6 * kHour),
                        .by = {"host", "user", "job", "tenant"}};
    auto expected = select_requests(*filled.store, filled.config, selection);
    expected.keys = selection.by = {*rc::gen::element<std::string>("user", "tenant", "host")};
    for (auto& [start, rows] : expected.steps) {
        rows = regroup(rows, selection.by, {condition});
    }
    selection.where = {condition};
    RC_ASSERT(sums_in(select_requests(*filled.store, filled.config, selection)) == sums_in(expected));

    const SharedScans shared(*filled.store, *rc::gen::element<std::size_t>(0, kMaxScanBytes));
    shared.row_count({&io::nfs_requests(), selection.range, io::nfs_requests().keys, {}, kMinute});
    RC_ASSERT(sums_in(select_requests(shared, filled.config, selection)) == sums_in(expected));
    RC_ASSERT(filled.sql("SELECT count(*) FROM postings") > 0);
}

}  // namespace
}  // namespace inquest
