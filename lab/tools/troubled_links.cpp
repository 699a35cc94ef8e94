// usage: troubled_links COUNT CALM_HOURS
// Draws links with one trouble each and holds the story to the truth. Then the rules watch a calm link.
#include <gtest/gtest.h>

#include "alerting/simulation.h"
#include "base/text.h"
#include "core/select.h"
#include "links/ledger/losses.h"
#include "links/query/health.h"
#include "links/query/story.h"
#include "links/rules/rules.h"
#include "simulated_link.h"

namespace inquest {
namespace {

using Flow = SimulatedLink::Flow;

constexpr Seconds kStart = Simulation::kStart;
constexpr Seconds kLength = 70;
constexpr double kCapacity = SimulatedLink::kCapacity;
constexpr const char* kCulprit = "mallory";

enum Fault { overload, bursts, full_class, policer, random_loss, slow_receiver, bad_path, none, fault_count };
constexpr auto kFaultNames =
    std::to_array({"overload", "bursts", "full class", "policer", "random loss", "slow receiver", "bad path", "none"});

// Together they use less than half of the link, and its queue takes their bursts.
void draw_innocents(Dice& dice, SimulatedLink& link) {
    for (int number = 0; const auto* user : {"alice", "bob", "carol"}) {
        link.flows.push_back({.user = user,
                              .from = 1 + number++,
                              .to = static_cast<int>(1 + dice.below(2)),
                              .rate = dice.between(0.03, 0.12) * kCapacity,
                              .is_tcp = dice.chance(0.5)});
    }
    if (dice.chance(0.5)) {
        link.flows.push_back({.user = "dave",
                              .from = 2,
                              .to = 2,
                              .rate = dice.between(0.5, 1.2) * kCapacity,
                              .period = dice.chance(0.5) ? 50 : 300});
    }
}

struct TroubledLink {
    explicit TroubledLink(unsigned seed) : dice(seed), link(dice), fault(static_cast<Fault>(seed % fault_count)) {
        draw_innocents(dice, link);
        Flow added{.user = kCulprit, .from = 4, .to = 3, .since = kStart + static_cast<Seconds>(dice.between(15, 40))};
        network = link.network(dice.chance(0.6));
        if (fault == overload) {
            added.rate = dice.between(1, 4) * kCapacity;
        } else if (fault == bursts) {
            added.rate = dice.between(2, 6) * kCapacity;
            added.period = dice.chance(0.5) ? 100 : 300;
            added.duty = static_cast<int>(dice.between(4, 20));
        } else if (fault == full_class) {
            link.faults.class_limit = 0.3 * kCapacity;
            added.dscp = link.flows[0].dscp = link.flows[1].dscp = "cs1";
            added.rate = dice.between(0.35, 2) * kCapacity;
            if (dice.chance(0.5)) {
                network.links[0].classes = {
                    {"bulk", {"cs1"}, 0.3 * network.links[0].capacity_bits_per_second.value_or(0)}};
            }
        } else if (fault == policer) {
            link.faults.limit = dice.between(0.5, 0.7) * kCapacity;
            link.flows.resize(3);
            added.rate = dice.between(0.8, 2) * kCapacity;
        } else {
            // It comes at about the time of the fault, and has no part in it.
            added.user = "erin";
            added.rate = dice.between(0.1, 0.3) * kCapacity;
            link.faults.random_loss = fault == random_loss ? dice.between(0.015, 0.3) : 0;
            link.faults.random_loss_since =
                dice.chance(0.3) ? 0
                                 : added.since + (dice.chance(0.5) ? 4 : -4) * static_cast<Seconds>(1 + dice.below(3));
            link.faults.card_loss = fault == slow_receiver ? dice.between(0.02, 0.5) : 0;
            link.faults.path_loss = fault == bad_path ? dice.between(0.02, 0.5) : 0;
        }
        link.flows.push_back(added);
        if (dice.chance(0.15)) {
            link.without_agent =
                dice.chance(0.5) ? std::set<std::string>{"ny-4"} : std::set<std::string>{"ny-4", "chi-3"};
        }
        for (auto& flow : link.flows) {
            flow.since = std::max(flow.since, kStart + 1);
            flow.until = kStart + kLength - 1;
        }
        for (Seconds time = kStart; time <= kStart + kLength; ++time) {
            link.run_second(time, history);
        }
    }

    Dice dice;
    SimulatedLink link;
    Fault fault;
    Network network;
    MemoryHistory history;
};

void check_lost_bytes(const TroubledLink& drawn, const LinkPeriod& total) {
    const auto rows = regroup(total.entries, {"user"}, {});
    for (const auto& flow : drawn.link.flows) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (rows.key(row, 0) == flow.user) {
                const double truth = flow.lost * SimulatedLink::kPacket;
                EXPECT_NEAR(static_cast<double>(ledger::lost_bytes(rows.values(row)).value_or(0)), truth,
                            0.02 * truth + 10)
                    << flow.user;
            }
        }
    }
}

unsigned link_count = 0;
Seconds calm_seconds = 0;

TEST(TroubledLinks, NameTheCauseOrNobody) {
    std::array<std::pair<int, int>, fault_count> found_of_all{};
    for (unsigned seed = 1; seed <= link_count; ++seed) {
        const TroubledLink drawn(seed);
        const LinkInput input{drawn.history, drawn.network, kStart + kDay};
        const auto& link = drawn.network.links[0];
        const auto report = report_on(input, link, {kStart, kStart + kLength}, 0, LinkSeconds::counted);
        const auto trouble = trouble_of(input, link, report);
        SCOPED_TRACE(fmt::format("seed {}, {}: {}", seed, kFaultNames[drawn.fault],
                                 trouble ? story_of(link.name, *trouble) : "no trouble"));
        check_lost_bytes(drawn, report.total());
        const auto cause = trouble && trouble->cause ? trouble->cause->party.user : "";
        EXPECT_TRUE(cause.empty() || cause == kCulprit);
        if (drawn.fault == slow_receiver || drawn.fault == none) {
            EXPECT_TRUE(!trouble || trouble->victims.empty());
        } else if (drawn.fault == random_loss || drawn.fault == bad_path) {
            EXPECT_TRUE(!trouble || trouble->kind == Trouble::Kind::loss);
        }
        if (drawn.link.without_agent.empty()) {
            const bool is_found = drawn.fault <= policer ? cause == kCulprit : trouble && !trouble->victims.empty();
            found_of_all[drawn.fault].first += is_found ? 1 : 0;
            ++found_of_all[drawn.fault].second;
        }
    }
    for (const auto fault : {overload, bursts, full_class, policer, random_loss, bad_path}) {
        const auto [found, all] = found_of_all[fault];
        fmt::print("{}: {} of {} found\n", kFaultNames[fault], found, all);
        EXPECT_GE(found, 0.9 * all) << kFaultNames[fault];
    }
}

// It loses a packet in 5,000. Users come and go, and ticks are late.
TEST(CalmLink, RaisesAtMostOneFindingOfLoss) {
    Dice dice(1);
    SimulatedLink link(dice);
    link.faults.random_loss = 0.0002;
    Simulation simulation({{watch_links}}, {.all_hosts = true});
    simulation.config.edit<Network>() = link.network(true);
    link.flows = {{.user = "alice"},
                  {.user = "bob", .from = 2, .is_tcp = true},
                  {.user = "carol", .from = 3, .to = 2, .period = 70}};
    simulation.live(calm_seconds, [&] {
        for (auto& flow : link.flows) {
            if (dice.chance(0.02)) {
                flow.rate = dice.chance(0.3) ? 0 : dice.between(0, flow.duty < flow.period ? 1.2 : 0.35) * kCapacity;
            }
        }
        link.run_second(simulation.now, simulation.store);
    });
    auto findings = simulation.findings();
    std::erase_if(findings, [](const Finding& finding) { return finding.kind != "loss"; });
    fmt::print("{} findings of loss in {} calm seconds\n", findings.size(), calm_seconds);
    EXPECT_LE(findings.size(), static_cast<std::size_t>(calm_seconds / (7 * kDay))) << testing::PrintToString(findings);
}

}  // namespace
}  // namespace inquest

int main(int count, char** words) {
    testing::InitGoogleTest(&count, words);
    if (count != 3) {
        std::fputs("usage: troubled_links COUNT CALM_HOURS\n", stderr);
        return 2;
    }
    inquest::link_count = inquest::parse_number<unsigned>(words[1]).value_or(0);
    inquest::calm_seconds = inquest::parse_number<unsigned>(words[2]).value_or(0) * inquest::kHour;
    return RUN_ALL_TESTS();
}
