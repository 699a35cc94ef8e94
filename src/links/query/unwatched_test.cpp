#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "links/model/datasets.h"
#include "links/query/link_report.h"
#include "links/query/links.h"
#include "store/memory/memory_history.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// Each second a filer without an agent sends 1,000 packets to another, and alice sends 200 from ny-1.
class FlowRecords : public testing::Test {
protected:
    static constexpr Seconds kSince = 1'800'000'000;
    static constexpr Seconds kLength = 20;
    static constexpr std::uint64_t kIpBytes = 1000;
    static constexpr std::int64_t kFilerBytes = kLength * 1000 * 1018;

    struct Export {
        std::string source = "10.5.2.40";
        std::string destination = "10.5.1.40";
        std::uint64_t packets = 10;
        std::string rate = "100";
        std::string input = "1";
        std::string output = "7";
        std::string observed = "in";
        std::string device = "edge";
        std::string hub = "hub";
        TimeRange seconds{0, kLength};
    };

    FlowRecords() { configure("switch = 'edge'\ninterface = 'wan0'"); }

    void configure(const std::string& link) {
        config =
            parse_config(std::array{network_sections()},
                         "[sites]\nny = '10.5.2.0/24'\nchi = '10.5.1.0/24'\n[flows]\nlisten = '[::]:4739'\n"
                         "[peers]\nfiler = '10.5.2.40'\nracks = ['10.5.2.32/27', '10.5.1.32/27']\n"
                         "[[switch]]\nname = 'edge'\naddress = 'edge'\n[[switch]]\nname = 'core'\naddress = 'core'\n"
                         "[[link]]\nname = 'ny:chi'\n" +
                             link,
                         "test.toml");
    }

    void each_second(const std::string& host, TimeRange seconds, const std::string& source,
                     const std::function<void(Frame&)>& fill) {
        for (Seconds time = kSince + seconds.since; time < kSince + seconds.until; ++time) {
            Frame frame{.start = time};
            fill(frame);
            frame.cover({source, {time, time + 1}});
            history.add(host, std::move(frame));
        }
    }

    void count(std::uint64_t packets = 1200, const std::string& device = "edge", const std::string& port = "wan0",
               std::uint64_t index = 7, TimeRange seconds = {0, kLength}) {
        each_second("hub", seconds, switches::source(device, port), [&](Frame& frame) {
            frame.rows(switches::dataset()).add({device, port, "out"}, {packets * 1018, packets, 0, 0, 1, 0, 0, index});
        });
    }

    void watch(TimeRange seconds = {0, kLength}) {
        each_second("ny-1", seconds, "traffic", [&](Frame& frame) {
            frame.rows(addresses::dataset()).add({"10.5.2.1", "ny"}, {1});
            frame.rows(traffic::dataset())
                .add({"alice", "7", "rsync", "", "", "chi", "ny", "10.5.2.1", "10.5.1.9", "tcp", "873", "yes", ""},
                     {200 * kIpBytes, 0, 200});
        });
    }

    void sample(const Export& how) {
        each_second(how.hub, how.seconds, "flows", [&](Frame& frame) {
            frame.rows(flows::dataset())
                .add({how.device, "sFlow", how.observed, how.rate, how.input, how.output, "", "", how.source,
                      how.destination, "tcp", "2049"},
                     {how.packets * kIpBytes, how.packets, how.packets * kIpBytes * kIpBytes});
        });
    }

    Table explain(Parameters parameters = {}) {
        parameters.insert(
            parameters.end(),
            {{"subject", "ny:chi"}, {"since", std::to_string(kSince)}, {"until", std::to_string(kSince + kLength)}});
        return answer({explain_query()}, parse_query("explain", parameters, kSince + kHour), history, config);
    }

    Table section() {
        const auto table = explain();
        return *std::ranges::find(table.sections, "unwatched", &Table::name);
    }

    using Bytes = std::map<std::string, std::int64_t>;
    Bytes by_source(const std::string& column = "bytes") {
        const auto table = section();
        Bytes bytes;
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            bytes[std::get<std::string>(table.at(row, "source"))] += number_of(table.at(row, column)).value_or(0);
        }
        return bytes;
    }

    // The switch counts three times as much, so that it cannot hide what was counted twice.
    void expect_the_filer_once() {
        EXPECT_EQ(by_source(), (Bytes{{"10.5.2.40", kFilerBytes}, {"(unattributed)", 2 * kFilerBytes}}));
    }

    Config config;
    MemoryHistory history;
};

TEST_F(FlowRecords, DivideWhatIsUnexplainedAndLeaveAHostsCountAlone) {
    count();
    watch();
    sample({});
    sample({.source = "10.5.2.1", .destination = "10.5.1.9", .packets = 3});
    sample({.source = "10.5.1.40", .destination = "10.5.2.40", .input = "7", .output = "1"});
    EXPECT_EQ(explain().figure("unexplained_bytes"), Cell(kFilerBytes));
    EXPECT_THAT(explain().notes, testing::Contains(testing::HasSubstr("the flow records show where most of it went")));
    const auto table = section();
    ASSERT_EQ(table.rows.size(), 1);
    // 200 samples: 196 / sqrt(200) per cent, less the hundredth that was seen.
    EXPECT_EQ(table.rows[0], (std::vector<Cell>{"10.5.2.40", "10.5.1.40", "filer", "racks", "tcp", std::int64_t{2049},
                                                kFilerBytes, std::int64_t{2'807'607}}));
}

TEST_F(FlowRecords, NameThePairInTheHeadlineOfASeriesToo) {
    count(1500);
    watch();
    sample({});
    sample({.source = "10.5.2.99", .packets = 3});
    EXPECT_THAT(explain({{"every", "5s"}}).title, testing::HasSubstr("went from filer to racks"));
}

TEST_F(FlowRecords, CountAPacketOnceThatWasSampledInAndOutAndByTwoSwitches) {
    count(3000);
    sample({});
    sample({.input = "", .observed = "out"});
    sample({.device = "core"});
    expect_the_filer_once();
}

TEST_F(FlowRecords, TakeEachMomentFromOneHub) {
    count(3000);
    sample({.seconds = {0, 12}});
    sample({.hub = "second", .seconds = {8, kLength}});
    expect_the_filer_once();
}

TEST_F(FlowRecords, AddUpOverMembersAndLeaveOutOtherInterfaces) {
    configure(
        "members = [{switch = 'edge', interface = 'wan0'}, {switch = 'edge', interface = 'wan1'}, "
        "{switch = 'core', interface = 'wan0'}]");
    count(1000);
    count(1000, "edge", "wan1", 8);
    count(1000, "core", "wan0", 9);
    sample({.packets = 5});
    sample({.packets = 3, .output = "8"});
    sample({.packets = 2, .output = "9", .device = "core"});
    sample({.output = "9"});
    expect_the_filer_once();
}

TEST_F(FlowRecords, FollowAnInterfaceThatIsNumberedAnew) {
    count(3000, "edge", "wan0", 7, {0, 7});
    count(3000, "edge", "wan0", 8, {7, kLength});
    sample({.seconds = {0, 7}});
    sample({.output = "8", .seconds = {7, kLength}});
    sample({.source = "10.5.2.41", .output = "8", .seconds = {0, 7}});
    expect_the_filer_once();
}

TEST_F(FlowRecords, WithoutInterfacesBelongToALinkByTheirSites) {
    count(3000);
    sample({.input = "", .output = ""});
    sample({.source = "10.5.1.40", .destination = "10.5.2.40", .input = "", .output = ""});
    expect_the_filer_once();
}

TEST_F(FlowRecords, OfTwoSwitchesInSeriesCountOnceOnALinkWithoutACounter) {
    configure("");
    sample({});
    sample({.device = "core"});
    EXPECT_EQ(by_source(), (Bytes{{"10.5.2.40", kFilerBytes}}));
    EXPECT_THAT(section().notes, testing::ElementsAre(testing::HasSubstr("not yet exported")));
}

TEST_F(FlowRecords, TakeTheRateThatWasStatedLater) {
    count(3000);
    sample({.rate = ""});
    each_second("hub", {300, 301}, "flows",
                [](Frame& frame) { frame.rows(sampling_rates::dataset()).add({"edge", "sFlow", "100"}, {1}); });
    expect_the_filer_once();
}

TEST_F(FlowRecords, WithoutARateAreScaledToTheSwitchAndSaySoUntilItIsConfigured) {
    count(3000);
    sample({.rate = ""});
    EXPECT_EQ(by_source(), (Bytes{{"10.5.2.40", 3 * kFilerBytes}}));
    EXPECT_GT(by_source("error_bytes").at("10.5.2.40"), 2 * kFilerBytes);
    EXPECT_THAT(section().notes, testing::Contains(testing::HasSubstr("1 packet in 300")));
    config.edit<Network>().switches[0].sampling_rate = 100;
    expect_the_filer_once();
}

TEST_F(FlowRecords, NameAHostForTheTimeThatItsAgentWasSilent) {
    count();
    watch({0, 5});
    sample({});
    sample({.source = "10.5.2.1", .destination = "10.5.1.9", .packets = 2});
    EXPECT_EQ(by_source(), (Bytes{{"10.5.2.40", kFilerBytes}, {"10.5.2.1", 15 * 200 * 1018}}));
    EXPECT_EQ(section().at(1, "source_name"), Cell("ny-1"));
}

TEST_F(FlowRecords, DoNotListWhatAnAgentSawBehindNat) {
    count();
    watch();
    sample({});
    sample({.source = "10.5.2.254", .destination = "10.5.1.9", .packets = 2});
    EXPECT_EQ(by_source(), (Bytes{{"10.5.2.40", kFilerBytes}}));
}

TEST_F(FlowRecords, LetTheHeadlineNameAPairThatLeadsByMoreThanItsError) {
    count(1500);
    watch();
    sample({});
    sample({.source = "10.5.2.99", .packets = 3});
    EXPECT_THAT(explain().title, testing::HasSubstr("went from filer to racks: 67% of the traffic, give or take 9%."));
}

TEST_F(FlowRecords, LetTheHeadlineNameNoPairThatLeadsByChance) {
    count(2100);
    watch();
    sample({});
    sample({.source = "10.5.2.99", .packets = 9});
    EXPECT_THAT(explain().title, testing::EndsWith("sites missing from `carries`."));
}

TEST_F(FlowRecords, LetTheHeadlineNameNoPairWhileALargerOneMayBeMissing) {
    count(2300);
    watch();
    sample({});
    EXPECT_THAT(explain().title, testing::EndsWith("sites missing from `carries`."));
}

// The filer's long flow has no record yet.
TEST_F(FlowRecords, LetTheHeadlineNameNoPairByAGuessedRate) {
    count(1010);
    sample({.source = "10.5.2.99", .rate = ""});
    EXPECT_THAT(explain().title, testing::EndsWith("sites missing from `carries`."));
}

// All that is unexplained is the filer's, whose long flow has no record yet.
TEST_F(FlowRecords, LetTheHeadlineNameNoPairThatAnAgentMayHaveSeenBehindNat) {
    count(500);
    watch();
    sample({.source = "10.5.2.254", .destination = "10.5.1.9", .packets = 200, .rate = "1"});
    EXPECT_THAT(explain().title, testing::EndsWith("sites missing from `carries`."));
    EXPECT_EQ(by_source("error_bytes").at("10.5.2.254"), by_source().at("10.5.2.254"));
}

TEST_F(FlowRecords, LeaveAPairWholeWhenTheRecordsOfAgentsFlowsHaveLostTheirAddresses) {
    count();
    watch();
    sample({});
    sample({.source = "(other)", .destination = "(other)", .packets = 2});
    EXPECT_EQ(by_source(), (Bytes{{"10.5.2.40", kFilerBytes}}));
}

TEST_F(FlowRecords, NeverExceedTheSwitch) {
    count(500);
    sample({});
    EXPECT_EQ(by_source(), (Bytes{{"10.5.2.40", kFilerBytes / 2}}));
    EXPECT_GT(by_source("error_bytes").at("10.5.2.40"), kFilerBytes / 2);
}

TEST_F(FlowRecords, StateAnErrorThatHoldsForNineteenPairsInTwenty) {
    configure("");
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    constexpr int kPairs = 200;
    for (int host = 1; host <= kPairs; ++host) {
        sample({.source = "10.5.2." + std::to_string(host),
                .packets = std::binomial_distribution<std::uint64_t>(20'000, 0.01)(random),
                .seconds = {0, 1}});
    }
    const auto report = report_on({history, config.get<Network>(), kSince + kHour}, config.get<Network>().links[0],
                                  {kSince, kSince + kLength}, 0, LinkSeconds::counted);
    const auto right = std::ranges::count_if(report.unwatched.value().pairs, [](const UnwatchedPair& pair) {
        return std::cmp_less_equal(std::abs(static_cast<std::int64_t>(pair.bytes) - kFilerBytes), pair.error_bytes);
    });
    EXPECT_THAT(right, testing::AllOf(testing::Ge(180), testing::Le(198)));
}

}  // namespace
}  // namespace inquest
