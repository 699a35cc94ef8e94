#include "links/ledger/routes.h"

#include <gtest/gtest.h>

namespace inquest::ledger {
namespace {

// Each link carries oslo:chi.
std::vector<std::string> places_on_the_way(std::vector<LinkConfig> links) {
    const SitePair pair{"oslo", "chi"};
    for (int number = 0; auto& link : links) {
        link.name = std::to_string(++number);
        link.carries = {pair};
    }
    const Network network{.links = links};
    std::vector<std::string> places;
    for (const auto& link : network.links) {
        const auto route = route_of(pair, link, network);
        places.emplace_back(!route.rivals.empty() ? "unknown"
                            : route.is_first      ? (route.is_last ? "only" : "first")
                                                  : (route.is_last ? "last" : "middle"));
    }
    return places;
}

LinkConfig between(std::string from, std::string to) {
    return {.ends = {std::move(from), std::move(to)}};
}

using Order = std::vector<std::string>;

TEST(Routes, OrdersLinksByTheirEnds) {
    EXPECT_EQ(places_on_the_way({between("ny", "chi"), between("oslo", "ny")}), (Order{"last", "first"}));
    EXPECT_EQ(places_on_the_way({between("", "chi"), between("oslo", "")}), (Order{"last", "first"}));
    EXPECT_EQ(places_on_the_way({between("oslo", "rome"), between("ny", "chi"), between("rome", "ny")}),
              (Order{"first", "last", "middle"}));
    EXPECT_EQ(places_on_the_way({between("ny", "chi")}), Order{"last"});
}

TEST(Routes, KnowsNoRouteOverLinksThatMayLieSideBySide) {
    EXPECT_EQ(places_on_the_way({between("oslo", "chi"), between("oslo", "chi")}), Order(2, "unknown"));
    EXPECT_EQ(places_on_the_way({between("oslo", ""), between("oslo", "")}), Order(2, "unknown"));
    EXPECT_EQ(places_on_the_way({between("oslo", "chi"), between("ny", "chi")}), Order(2, "unknown"));
    EXPECT_EQ(places_on_the_way({between("oslo", "ny"), between("ny", "chi"), between("oslo", "chi")}),
              Order(3, "unknown"));
}

TEST(Routes, TakesTheOrderOfHopsAndTwoNamesOfOneInterfaceAsOneLink) {
    EXPECT_EQ(places_on_the_way({{.hop = 2}, {.hop = 1}}), (Order{"last", "first"}));
    EXPECT_EQ(places_on_the_way({{.hop = 1}, {.hop = 1}}), Order(2, "unknown"));
    EXPECT_EQ(places_on_the_way({{.hop = -1}, {.hop = -2}}), (Order{"last", "first"}));
    EXPECT_EQ(places_on_the_way({{.hop = -1}, {.hop = 1}}), Order(2, "unknown"));
    const LinkConfig counted{.members = {{"edge", "wan0"}}};
    EXPECT_EQ(places_on_the_way({counted, counted}), Order(2, "only"));
}

}  // namespace
}  // namespace inquest::ledger
