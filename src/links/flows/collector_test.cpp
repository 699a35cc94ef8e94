#include "links/flows/collector.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/health_data.h"
#include "links/model/datasets.h"

namespace inquest::flows {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

// Numbers of the given size each, in network order.
std::string wire(std::size_t size, std::initializer_list<std::uint64_t> numbers) {
    std::string text;
    for (const auto number : numbers) {
        for (std::size_t left = size; left > 0; --left) {
            text.push_back(static_cast<char>(number >> 8 * (left - 1)));
        }
    }
    return text;
}

std::string set_of(std::uint16_t id, const std::string& content) {
    return wire(2, {id, content.size() + 4}) + content;
}

class Collecting : public testing::Test {
protected:
    static constexpr Seconds kNow = 1'800'000'000;
    static constexpr std::uint32_t kSender = 0x0a050228;
    static constexpr std::uint32_t kDestination = 0x0a050128;

    // Addresses, bytes, packets, start and end.
    static std::string flow_template() { return set_of(2, wire(2, {256, 6, 8, 4, 12, 4, 1, 4, 2, 4, 152, 8, 153, 8})); }
    static std::string flow(std::uint64_t amount, std::uint64_t since_ms = kNow * 1000,
                            std::uint64_t until_ms = kNow * 1000, std::uint32_t from = kSender) {
        return set_of(256, wire(4, {from, kDestination, amount, amount / 1000}) + wire(8, {since_ms, until_ms}));
    }
    static std::string ipfix(const std::string& sets, std::uint32_t sequence = 0, std::uint64_t exported = kNow) {
        return wire(2, {10, sets.size() + 16}) + wire(4, {exported, sequence, 1}) + sets;
    }
    static std::string one_in(std::uint64_t rate) {
        return set_of(3, wire(2, {300, 3, 1, 149, 4, 305, 4, 306, 4})) + set_of(300, wire(4, {1, 1, rate - 1}));
    }

    void send(const std::string& datagram, std::uint16_t port = 1000, const char* sender = "192.0.2.1") {
        collector.take({*Address::parse(sender), port, kNow * kNsPerSecond, datagram});
    }

    std::map<std::string, std::uint64_t> sums(const Dataset& kind, const std::string& key) {
        collector.move_to(tick, kNow, true);
        std::map<std::string, std::uint64_t> sum;
        for (auto& [start, frame] : tick.frames) {
            const Rows& rows = frame.rows(kind);
            for (std::size_t row = 0; row < rows.size(); ++row) {
                if (rows.value(row, 0) > 0) {
                    sum[key == "time" ? std::to_string(start - kNow) : std::string(rows.key(row, key))] +=
                        rows.value(row, 0);
                }
            }
        }
        return sum;
    }
    auto bytes_by(const std::string& key) { return sums(dataset(), key); }
    auto lost() { return sums(losses::dataset(), "what"); }

    Collector collector{{.switches = {{.name = "edge", .flows_from = {Prefix::parse("192.0.2.0/30")}}}}};
    Tick tick;
};

TEST_F(Collecting, ALongFlowIsSpreadOverItsTimeHoweverWrongTheExportersClockIs) {
    constexpr std::uint64_t kExported = kNow - 400 * kDay;
    send(ipfix(flow_template() + flow(25'000, kExported * 1000 - 4000, kExported * 1000 - 1500), 0, kExported));
    EXPECT_THAT(bytes_by("time"), ElementsAre(Pair("-3", 10'000), Pair("-4", 10'000), Pair("-5", 5000)));
}

// RFC 5102: a flow's start is that of its first packet, and a delta count is of the packets since its last report.
TEST_F(Collecting, ReportsThatKeepTheFlowsStartCoverOnlyTheTimeSinceTheLastOne) {
    constexpr std::uint64_t kStartMs = (kNow - 10 * kHour) * 1000;
    send(ipfix(flow_template() + flow(0, kStartMs, kNow * 1000 - 4000)));
    send(ipfix(flow(2000, kStartMs, kNow * 1000 - 2000)));
    send(ipfix(flow(6000, kStartMs) + flow(8000, kStartMs)));
    EXPECT_THAT(bytes_by("time"), ElementsAre(Pair("-1", 7000), Pair("-2", 7000), Pair("-3", 1000), Pair("-4", 1000)));
}

TEST_F(Collecting, RunningTotalsCountOnceAndBeginAnewWithTheFlow) {
    send(ipfix(set_of(2, wire(2, {256, 6, 8, 4, 12, 4, 85, 4, 86, 4, 152, 8, 153, 8}))));
    constexpr std::uint64_t kStartMs = kNow * 1000 - 5000;
    send(ipfix(flow(2000, kStartMs, kStartMs + 2000)));
    send(ipfix(flow(8000, kStartMs, kStartMs + 4000)));
    send(ipfix(flow(8000, kStartMs, kStartMs + 4000)));
    send(ipfix(flow(9000, kStartMs + 4000)));
    EXPECT_THAT(bytes_by("time"),
                ElementsAre(Pair("-1", 9000), Pair("-2", 3000), Pair("-3", 3000), Pair("-4", 1000), Pair("-5", 1000)));
}

TEST(LongFlows, RememberAHeavyFlowAmongMoreLightOnesThanFit) {
    LongFlows long_flows;
    const auto report = [&](std::uint64_t start, std::uint64_t total, Seconds until) {
        FlowRecord record{
            .bytes = total, .time = {0, until * kNsPerSecond}, .stated_start = start, .counts_are_totals = true};
        long_flows.keep_what_is_new({}, record);
        return record.bytes;
    };
    report(1, 1'000'000, 60);
    for (std::uint64_t start = 2; start < 200'000; ++start) {
        report(start, 1000, 90);
    }
    EXPECT_EQ(report(1, 1'500'000, 120), 500'000);
}

TEST_F(Collecting, ThePortIsTheServersEvenIfAnNfsClientTakesAReservedOne) {
    const auto between = [](std::uint64_t from, std::uint64_t to) {
        return set_of(256, wire(4, {kSender, kDestination, 1000, 6}) + wire(2, {from, to}));
    };
    send(ipfix(set_of(2, wire(2, {256, 6, 8, 4, 12, 4, 1, 4, 4, 4, 7, 2, 11, 2})) + between(875, 2049) +
               between(2049, 665) + between(2049, 443) + between(50'000, 873)));
    EXPECT_THAT(bytes_by("port"), ElementsAre(Pair("2049", 2000), Pair("443", 1000), Pair("873", 1000)));
}

TEST_F(Collecting, UptimesMayWrapWithinAFlow) {
    send(wire(2, {9, 2}) + wire(4, {2000, kNow, 0, 1}) + set_of(0, wire(2, {256, 5, 8, 4, 12, 4, 1, 4, 22, 4, 21, 4})) +
         set_of(256, wire(4, {kSender, kDestination, 8000, UINT32_MAX - 999, 1000})));
    EXPECT_THAT(bytes_by("time"), ElementsAre(Pair("-2", 4000), Pair("-3", 4000)));
}

TEST_F(Collecting, RecordsWaitForTheirTemplateAndKeepTheirTime) {
    send(ipfix(flow(7000, kNow * 1000 - 9000, kNow * 1000 - 8000)));
    EXPECT_THAT(collector.checks().front().detail, HasSubstr("1 sets wait for their template"));
    send(ipfix(flow_template()), 1001);
    EXPECT_THAT(bytes_by("time"), ElementsAre(Pair("-9", 7000)));
    EXPECT_THAT(lost(), IsEmpty());
}

TEST_F(Collecting, OnlySoManyRecordsWaitAndTheRestAreCounted) {
    for (int i = 0; i < 300; ++i) {
        send(ipfix(set_of(999, std::string(60'000, 'x'))));
    }
    EXPECT_THAT(lost(), ElementsAre(Pair(HasSubstr("no template"), 300 - (16 << 20) / 60'256)));
}

TEST_F(Collecting, TemplatesBelongToTheirExporter) {
    send(ipfix(flow_template()));
    send(ipfix(flow(7000)), 1000, "192.0.2.2");
    EXPECT_THAT(bytes_by("source"), IsEmpty());
}

TEST_F(Collecting, WhatAnExporterSaidBeforeItsRestartNoLongerHolds) {
    for (const std::uint16_t port : {1000, 1001}) {
        send(ipfix(flow_template() + one_in(100) + flow(1000), 5000, kNow - 1));
        send(ipfix(flow(7000), 0), port);
        // The addresses have changed places.
        send(ipfix(set_of(2, wire(2, {256, 6, 12, 4, 8, 4, 1, 4, 2, 4, 152, 8, 153, 8})), 1), port);
    }
    EXPECT_THAT(bytes_by("source"), ElementsAre(Pair("10.5.1.40", 14'000), Pair("10.5.2.40", 2000)));
    EXPECT_THAT(bytes_by("rate"), ElementsAre(Pair("", 14'000), Pair("100", 2000)));
}

TEST_F(Collecting, TwoExportersOnOneAddressKeepTheirOwnRates) {
    send(ipfix(flow_template() + one_in(100) + flow(1000), 5000, kNow - 1));
    send(ipfix(flow_template() + one_in(7)), 1001);
    send(ipfix(flow(2000)), 1001);
    send(ipfix(flow(4000), 5001));
    EXPECT_THAT(bytes_by("rate"), ElementsAre(Pair("100", 5000), Pair("7", 2000)));
}

TEST_F(Collecting, EachRecordHasTheRateOfItsSampler) {
    send(wire(2, {9, 6}) + wire(4, {2000, kNow, 0, 1}) + set_of(1, wire(2, {300, 4, 8, 1, 4, 48, 4, 50, 4})) +
         set_of(300, wire(4, {0, 1, 100, 0, 2, 500})) + set_of(0, wire(2, {256, 4, 8, 4, 12, 4, 1, 4, 48, 4})) +
         set_of(256, wire(4, {1, 2, 1000, 1, 1, 2, 2000, 2, 1, 2, 4000, 3})));
    EXPECT_THAT(bytes_by("rate"), ElementsAre(Pair("", 4000), Pair("100", 1000), Pair("500", 2000)));
}

TEST_F(Collecting, ADamagedDatagramIsCountedAndChangesNothing) {
    const auto whole = ipfix(flow_template() + flow(1000));
    for (std::size_t size = 0; size < whole.size(); ++size) {
        send(whole.substr(0, size));
    }
    send(ipfix(flow_template() + flow(1000) + wire(2, {256, 2})));
    send(ipfix(flow_template() + flow(1000) + set_of(256, wire(4, {1, 2, 1 << 30, 1}) + wire(8, {0, 0}))));
    send(ipfix(flow_template() + flow(2000)), 1000, "192.0.2.9");
    send(whole);
    EXPECT_THAT(bytes_by("source"), ElementsAre(Pair("10.5.2.40", 1000)));
    EXPECT_THAT(lost(), ElementsAre(Pair(HasSubstr("no [[switch]]"), 1), Pair(HasSubstr("damaged"), whole.size() + 2)));
}

TEST_F(Collecting, AnAnnouncedRateIsKeptForTheRecordsBeforeIt) {
    send(ipfix(one_in(100)));
    EXPECT_THAT(sums(sampling_rates::dataset(), "rate"), ElementsAre(Pair("100", 1)));
}

TEST_F(Collecting, AClockThatIsSetForwardCostsNoMemory) {
    const auto datagram = ipfix(flow_template() + flow(1000));
    collector.take({*Address::parse("192.0.2.1"), 1000, 10 * kDay * kNsPerSecond, datagram});
    send(datagram);
    EXPECT_THAT(bytes_by("source"), ElementsAre(Pair("10.5.2.40", 2000)));
}

TEST_F(Collecting, SflowGivesIpBytesAndSaysWhereThePacketWasSampled) {
    const auto header = std::string(12, '\0') + wire(2, {0x8100, 7, 0x0800, 0x4500, 1500, 0, 0, 6, 0}) +
                        wire(4, {kSender, kDestination}) + wire(2, {50'000, 873, 0});
    const auto sample = [&](std::uint64_t sampler, std::uint64_t output) {
        return wire(4, {1, 100, 1, sampler, 512, 0, 0, 3, output, 1, 1, 60, 1, 1522, 4, 44}) + header;
    };
    constexpr std::uint64_t kDiscarded = 0x4000'0000;
    send(wire(4, {5, 1, 0, 0, 1, 1, 3}) + sample(3, 4) + sample(4, 4) + sample(3, kDiscarded));
    EXPECT_THAT(bytes_by("observed"), ElementsAre(Pair("in", 1500), Pair("out", 1500)));
    EXPECT_THAT(bytes_by("port"), ElementsAre(Pair("873", 3000)));
}

TEST_F(Collecting, AScanLosesItsAddressesButNotItsBytesAndHidesNoHeavyPair) {
    constexpr std::uint32_t kScanned = 8000;
    send(ipfix(flow_template()));
    for (std::uint32_t i = 0; i < kScanned; ++i) {
        send(ipfix(flow(6000, kNow * 1000 - 60'000, kNow * 1000, i + 1)));
    }
    send(ipfix(flow(600'000, kNow * 1000 - 60'000)));
    const auto by_source = bytes_by("source");
    EXPECT_LT(by_source.size(), kScanned / 2);
    EXPECT_EQ(by_source.at("10.5.2.40"), 600'000);
    EXPECT_THAT(bytes_by("switch"), ElementsAre(Pair("edge", 6000 * kScanned + 600'000)));
}

}  // namespace
}  // namespace inquest::flows
