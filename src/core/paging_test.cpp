#include "core/paging.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace inquest {
namespace {

Table people_to_page() {
    return {
        .columns = {{"user"}, {"bytes", Column::Kind::bytes}},
        .rows = {{"carol", std::int64_t{9}}, {"Alice", Cell{}}, {"bob", std::int64_t{100}}, {"alan", std::int64_t{9}}}};
}

std::string users_on_page(const Paging& paging) {
    std::string users;
    for (const auto& row : paged(people_to_page(), paging).rows) {
        users += std::get<std::string>(row[0]) + " ";
    }
    return users;
}

TEST(Paging, SortsNumbersDownwardsAndLeavesTheUnknownLastEitherWay) {
    EXPECT_EQ(users_on_page({.sort = "bytes"}), "bob carol alan Alice ");
    EXPECT_EQ(users_on_page({.sort = "bytes:asc,user"}), "alan carol bob Alice ");
    EXPECT_THROW(users_on_page({.sort = "byte"}), Error);
    EXPECT_THROW(users_on_page({.sort = "bytes:up"}), Error);
}

TEST(Paging, CountsAllRowsThatWereFoundAndShowsOnePage) {
    Paging paging{.find = "AL"};
    paging.offset = 1;
    paging.rows = 1;
    EXPECT_EQ(users_on_page(paging), "alan ");
    EXPECT_EQ(paged(people_to_page(), paging).figure("rows"), Cell(std::int64_t{2}));
    paging.offset = 7;
    EXPECT_EQ(users_on_page(paging), "");
}

}  // namespace
}  // namespace inquest
