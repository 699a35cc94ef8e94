#include <numeric>

#include <gmock/gmock.h>

#include "product/modules.h"
#include "store/sqlite/scratch_store_test.h"

namespace inquest {
namespace {

struct ReleasedStore : testing::Test, ScratchStore {};

// docs/reference/formats.md says what the fixture holds.
TEST_F(ReleasedStore, StillHasEveryKeyAndMeasureInItsPlace) {
    std::filesystem::copy_file("tests/fixtures/store-format-1.db", path());
    const auto catalog = product().catalog();
    store = SqliteStore::open_for_reading(directory, catalog);
    std::size_t columns = 0;
    for (const auto* dataset : catalog.all()) {
        const auto rows = store->scan({dataset, {kStart - kDay, kStart}, dataset->keys}).rows();
        if (rows.empty()) {
            continue;
        }
        for (const auto& key : dataset->keys) {
            EXPECT_THAT(rows.key(0, key), testing::AnyOf(key, ""));
            columns += rows.key(0, key) == key ? 1 : 0;
        }
        for (std::size_t measure = 0; measure < dataset->measures.size(); ++measure) {
            const auto& name = dataset->measures[measure].name;
            const auto letter_sum = std::accumulate(name.begin(), name.end(), std::uint64_t{0});
            EXPECT_THAT(rows.value(0, measure), testing::AnyOf(letter_sum, 0U)) << name;
            columns += rows.value(0, measure) == letter_sum ? 1 : 0;
        }
        if (dataset->has_histogram) {
            EXPECT_NEAR(rows.histogram(0).quantile_ns(0.5).value(), 1e6, 1e6 / 16);
        }
    }
    EXPECT_EQ(columns, 114U);
}

}  // namespace
}  // namespace inquest
