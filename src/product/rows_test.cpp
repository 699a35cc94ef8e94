// Rows, and what must survive their encoding as a block and their capping.
#include "core/rows.h"

#include <map>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"
#include "core/block.h"
#include "product/modules.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using Contents = std::map<std::vector<std::string>, std::pair<std::vector<std::uint64_t>, Histogram>>;

Contents contents_of(const Rows& rows) {
    Contents contents;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        std::vector<std::string> keys(rows.keys().size());
        for (std::size_t column = 0; column < keys.size(); ++column) {
            keys[column] = rows.key(row, column);
        }
        contents[keys] = {{rows.values(row).begin(), rows.values(row).end()},
                          rows.dataset().has_histogram ? rows.histogram(row) : Histogram{}};
    }
    return contents;
}

Contents summed_by(const Rows& rows, std::vector<std::string> keys) {
    Rows sums(rows.dataset(), std::move(keys));
    sums.merge(rows);
    return contents_of(sums);
}

Rows any_rows(const Dataset& dataset) {
    static constexpr std::array<std::string_view, 5> kTexts{"", "a", "b", kOther, kUnattributed};
    Rows rows(dataset);
    std::vector<std::string_view> keys(dataset.keys.size());
    for (auto bits :
         *rc::gen::container<std::vector<std::uint64_t>>(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()))) {
        const std::vector values(dataset.measures.size(), bits >> 20);
        for (auto& key : keys) {
            key = kTexts[bits % kTexts.size()];
            bits /= kTexts.size();
        }
        const auto row = rows.row(keys);
        rows.add(row, values);
        if (dataset.has_histogram) {
            rows.histogram(row).record(values[0]);
        }
    }
    return rows;
}

const Dataset& any_dataset() {
    const auto all = product().catalog().all();
    return *all[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, all.size()))];
}

TEST(Rows, SumOrMaximiseAsEachMeasureSays) {
    const Dataset dataset{.name = "test", .keys = {"key"}, .measures = {{"sum"}, {"max", Measure::Merge::max}}};
    Rows rows(dataset);
    rows.add({"a"}, {1, 7});
    rows.add({"b"}, {10, 3});
    rows.add({"a"}, {2, 5});
    EXPECT_EQ(contents_of(rows), (Contents{{{"a"}, {{3, 7}, {}}}, {{"b"}, {{10, 3}, {}}}}));
    EXPECT_EQ(std::pair(rows.total(0), rows.total(1)), std::pair(13UL, 7UL));
}

RC_GTEST_PROP(Rows, AreOrderedByTheirTextsWhateverCameFirst, ()) {
    const auto rows = any_rows(any_dataset());
    const auto order = in_key_order(rows);
    RC_ASSERT(order.size() == rows.size());
    auto row = order.begin();
    for (const auto& [keys, measures] : contents_of(rows)) {
        for (std::size_t column = 0; column < keys.size(); ++column) {
            RC_ASSERT(std::string(rows.key(*row, column)) == keys[column]);
        }
        ++row;
    }
}

RC_GTEST_PROP(Blocks, GiveBackTheirRows, ()) {
    const auto rows = any_rows(any_dataset());
    Rows read(rows.dataset());
    merge_block(read, encode_block(rows));
    RC_ASSERT(contents_of(read) == contents_of(rows));
}

RC_GTEST_PROP(Blocks, AreFilteredAndRegroupedAsRowsAre, ()) {
    const auto rows = any_rows(any_dataset());
    const std::vector<Filter> filters{{*rc::gen::elementOf(rows.keys()), {"", "a"}}};
    Rows expected(rows.dataset(), {"host", *rc::gen::elementOf(rows.keys())});
    Rows read = expected;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (filters[0].accepts(rows.key(row, filters[0].key))) {
            expected.add(expected.row({"ny-1", rows.key(row, expected.keys()[1])}), rows, row);
        }
    }
    merge_block(read, encode_block(rows), "ny-1", filters);
    RC_ASSERT(contents_of(read) == contents_of(expected));
}

RC_GTEST_PROP(Blocks, ThatAreCutShortAreRefused, ()) {
    Rows rows = any_rows(any_dataset());
    const auto block = encode_block(rows);
    RC_ASSERT_THROWS_AS(merge_block(rows, block.substr(0, *rc::gen::inRange<std::size_t>(0, block.size()))), Error);
}

TEST(Blocks, AreReadByEarlierAndLaterReleases) {
    const Dataset earlier{.name = "test", .keys = {"a"}, .measures = {{"x"}}};
    const Dataset later{.name = "test", .keys = {"a", "b"}, .measures = {{"x"}, {"y"}}, .has_histogram = true};
    Rows written(later);
    written.histogram(written.add({"1", "p"}, {1, 10})).record(5);
    written.add({"1", "q"}, {2, 20});

    Rows old_view(earlier);
    merge_block(old_view, encode_block(written));
    EXPECT_EQ(contents_of(old_view), (Contents{{{"1"}, {{3}, {}}}}));
    Rows new_view(later);
    merge_block(new_view, encode_block(old_view));
    EXPECT_EQ(contents_of(new_view), (Contents{{{"1", ""}, {{3, 0}, {}}}}));
}

RC_GTEST_PROP(Caps, KeepEveryTotalAndHistogram, ()) {
    const auto rows = any_rows(any_dataset());
    RC_ASSERT(summed_by(capped(rows, *rc::gen::inRange<std::size_t>(1, 50)), {}) == summed_by(rows, {}));
}

RC_GTEST_PROP(Caps, NeverDropSitesOrWhoOpened, ()) {
    const auto rows = any_rows(traffic::dataset());
    const std::vector<std::string> keys{"site", "local_site", "opened"};
    RC_ASSERT(summed_by(capped(rows, *rc::gen::inRange<std::size_t>(1, 50)), keys) == summed_by(rows, keys));
}

TEST(Caps, DropAScannersPortsBeforeItsNameOrALightUsersDetail) {
    Rows rows(traffic::dataset());
    const auto add = [&](const char* user, int port, std::uint64_t bytes) {
        rows.add({user, "1", "p", "", "", "ny", "chi", "l", "peer", "tcp", std::to_string(port), "yes", ""}, {bytes});
    };
    for (int port = 0; port < 1000; ++port) {
        add("scanner", port, 1000);
    }
    add("light", 22, 1);

    const auto kept = capped(rows, 100);
    EXPECT_LE(kept.size(), 100U);
    EXPECT_EQ(summed_by(kept, {"user", "peer"}), summed_by(rows, {"user", "peer"}));
    EXPECT_TRUE(summed_by(kept, {"user", "port"}).contains({"light", "22"}));
    EXPECT_TRUE(summed_by(kept, {"user", "port"}).contains({"scanner", "(other)"}));
}

}  // namespace
}  // namespace inquest
