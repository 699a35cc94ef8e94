// Filters and steps as people type them, put to every query of the product.
#include <gmock/gmock.h>

#include "base/error.h"
#include "core/job_data.h"
#include "core/sites.h"
#include "io/query/view.h"
#include "links/model/datasets.h"
#include "links/model/settings.h"
#include "product/modules.h"
#include "store/memory/memory_history.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// In each frame, ny-1 sends and reads for five users. Each has a bit of its own in any sum of bytes.
class Questions : public testing::Test {
protected:
    static constexpr Seconds kStart = 1'793'422'800;  // 2026-10-31 00:00 in Chicago, the day before its clocks go back.
    static constexpr std::int64_t kAlice = 1000, kBob = 2000, kCarol = 4000, kDan = 8000, kEve = 16000;
    static constexpr std::int64_t kAll = 31000;
    using Where = std::vector<std::string>;

    Questions() {
        auto& sites = config.edit<Sites>();
        for (const auto* prefix : {"10.5.1.0/24", "10.5.3.0/24", "fd00:5:1::/64"}) {
            sites.add("chi", Prefix::parse(prefix));
        }
        sites.add("ny", Prefix::parse("10.5.2.0/24"));
        auto& network = config.edit<Network>();
        network.sites = sites;
        network.switches = {{.name = "edge"}};
        network.links = {{.name = "ny:chi", .carries = {{"ny", "chi"}}, .members = {{"edge", "wan0"}}}};
    }

    void live(Seconds seconds, std::uint64_t switch_bytes = kAll) {
        struct Work {
            std::string_view user, job, peer, protocol;
            std::uint64_t bytes;
        };
        const TimeRange range{now, now + seconds};
        Frame frame{.start = now, .coverage = {{"traffic", range}, {"nfs", range}, {"rpc", range}}};
        for (const auto& [user, job, peer, protocol, bytes] : {Work{"alice", "slurm:600", "10.5.1.1", "tcp", kAlice},
                                                               {"bob", "slurm:6000", "10.5.1.200", "udp", kBob},
                                                               {"carol", "pbs:600[2].head", "10.5.3.1", "tcp", kCarol},
                                                               {"dan", "slurm:601", "fd00:5:1::7", "tcp", kDan},
                                                               {"Eve", "vm:600", "10.5.3.2", "tcp", kEve}}) {
            frame.rows(traffic::dataset())
                .add({user, "7", "tool", job, "", "chi", "ny", "10.5.2.1", peer, protocol, "1", "yes", ""},
                     {bytes, 0, 1});
            Rows& requests = frame.rows(io::nfs_requests());
            const std::uint64_t ops = seconds;
            const auto row =
                requests.add({user, "7", "tool", job, "/", peer, "/mnt", "/mnt/f", "read"}, {ops, bytes, 0, 0, 1000});
            requests.histogram(row).record(1000, ops);
        }
        frame.rows(io::connections())
            .add({"10.5.1.1", "nfs", "tcp/700", rpc::kNetworkSaturated, "", "passive"}, {1, 1});
        frame.rows(addresses::dataset()).add({"10.5.2.1", "ny"}, {1});
        frame.rows(jobs::dataset()).add({"dan", "7", "slurm:601", "", "", "", "600"}, {1});
        history.add("ny-1", std::move(frame));

        Frame polled{.start = now, .coverage = {{switches::source("edge", "wan0"), range}}};
        polled.rows(switches::dataset())
            .add({"edge", "wan0", "out"}, {switch_bytes, 5, 0, 0, static_cast<std::uint64_t>(seconds), 0, 8 * kAll});
        history.add("hub", std::move(polled));
        now += seconds;
    }

    // It goes through `to_parameters`, as on its way to a hub.
    Table ask(const std::string& command, const Where& where, Parameters parameters = {}) {
        parameters.insert(parameters.end(), {{"since", format_time(kStart)}, {"until", format_time(now)}});
        for (const auto& text : where) {
            parameters.emplace_back("where", text);
        }
        if (command == "explain" || command == "why") {
            parameters.insert(parameters.begin(), {"subject", command == "why" ? "alice" : "ny:chi"});
        } else if (command == "who --link") {
            parameters.emplace_back("link", "ny:chi");
        }
        const auto name = command.substr(0, command.find(' '));
        const auto sent = to_parameters(parse_query(name, parameters, now + kHour));
        return answer(product().queries, parse_query(name, sent, now + kHour), history, config);
    }

    static std::vector<Cell> cells(const Table& table, std::string_view column) {
        std::vector<Cell> all;
        all.reserve(table.rows.size());
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            all.push_back(table.at(row, column));
        }
        return all;
    }

    std::int64_t bytes(const std::string& command, const Where& where) {
        std::int64_t sum = 0;
        for (const auto& cell : cells(ask(command, where), command == "who" ? "sent_bytes" : "bytes")) {
            sum += std::get<std::int64_t>(cell);
        }
        return sum;
    }

    std::string refusal(const std::string& command, const Where& where) {
        try {
            ask(command, where);
        } catch (const Error& error) {
            return error.is_bad_input() ? std::string(error.what()) + "; " + error.advice() : "";
        }
        return "";
    }

    Config config;
    MemoryHistory history;
    Seconds now = kStart;
};

TEST_F(Questions, APrefixHoldsItsAddressesInEverySpelling) {
    live(1);
    for (const auto& [command, field] : {std::pair<std::string, std::string>("who", "peer"),
                                         {"who --link", "peer"},
                                         {"explain", "peer"},
                                         {"nfs", "server"}}) {
        EXPECT_EQ(bytes(command, {field + "=10.5.1.0/24"}), kAlice + kBob) << command;
        EXPECT_EQ(bytes(command, {field + "=10.5.1.128/25", field + "=10.5.3.1"}), kBob + kCarol) << command;
        EXPECT_EQ(bytes(command, {field + "!=10.5.0.0/16"}), kDan) << command;
        EXPECT_EQ(bytes(command, {field + "=fd00:5::/32"}), kDan) << command;
        EXPECT_EQ(bytes(command, {field + "=FD00:5:1:0::0007"}), kDan) << command;
    }
}

TEST_F(Questions, ValuesOfOneFieldAreAlternativesAndAllElseMustMatch) {
    live(1);
    for (const auto* command : {"who", "who --link", "explain", "nfs"}) {
        EXPECT_EQ(bytes(command, {"user=alice", "user=bob"}), kAlice + kBob) << command;
        EXPECT_EQ(bytes(command, {"user=alice", "job=slurm:6000", "user=bob"}), kBob) << command;
        EXPECT_EQ(bytes(command, {"user=*a*", "user=*l"}), kCarol) << command;
        EXPECT_EQ(bytes(command, {"user=alice", "user=bob", "user=a*"}), kAlice) << command;
        EXPECT_EQ(bytes(command, {"user!=alice", "user!=bob"}), kCarol + kDan + kEve) << command;
    }
    EXPECT_EQ(bytes("who", {"protocol=udp", "protocol=tcp"}), kAll);
}

TEST_F(Questions, WhatAQueryAddsToTheConditionsNarrowsThem) {
    live(10);
    const auto why = ask("why", {"user=alice", "user=bob", "server=10.5.1.1", "server=10.5.1.200"});
    EXPECT_EQ(why.figure("ops"), Cell(10));
    const auto compared =
        ask("compare", {"user=alice", "user=bob", "user=dan"}, {{"a", "user=alice"}, {"b", "job=601"}});
    EXPECT_EQ(compared.at(0, "measure"), Cell("iops"));
    EXPECT_EQ(compared.at(0, "before"), Cell(1.0));
    EXPECT_EQ(compared.at(0, "after"), Cell(1.0));
}

TEST_F(Questions, AJobsNumberFindsItAndTheTasksOfItsArray) {
    live(1);
    for (const auto* command : {"who", "who --link", "explain", "nfs"}) {
        EXPECT_EQ(bytes(command, {"job=600"}), kAlice + kCarol + kDan) << command;
        EXPECT_EQ(bytes(command, {"job!=600"}), kBob + kEve) << command;
        EXPECT_EQ(bytes(command, {"job=601", "job=600[2]"}), kCarol + kDan) << command;
        EXPECT_EQ(bytes(command, {"job=slurm:600"}), kAlice) << command;
    }
    EXPECT_THAT(refusal("who", {"job=600_3"}), HasSubstr("sacct -j 600_3"));
}

TEST_F(Questions, CaseMattersInUsersNamesAlone) {
    live(1);
    EXPECT_EQ(bytes("who", {"PROTOCOL=UDP", "opened=Yes", "job=SLURM:6000"}), kBob);
    EXPECT_EQ(bytes("explain", {"basis=Initiator"}), kAll);
    EXPECT_EQ(bytes("nfs", {"op=READ", "user=Eve"}), kEve);
    EXPECT_EQ(ask("rpc", {"program=NFS", "state=Network-Saturated"}).rows.size(), 1U);
    EXPECT_THAT(ask("who", {"user=eve"}).notes, ElementsAre("nothing matches --where user=eve: did you mean 'Eve'?"));
}

TEST_F(Questions, AValueThatCannotMatchIsRefusedWithAdvice) {
    live(1);
    for (const auto& [command, condition, advice] :
         std::vector<std::array<std::string, 3>>{{"who", "site=nyc", "did you mean 'ny'?"},
                                                 {"who", "local_site=NY", "did you mean 'ny'?"},
                                                 {"who", "site!=chii", "did you mean 'chi'?"},
                                                 {"who", "protocol=tpc", "tcp, "},
                                                 {"who", "protocol=6", "tcp, "},
                                                 {"who", "port=https", "write a number"},
                                                 {"who", "port=80,443", "repeat --where"},
                                                 {"who", "opened=true", "yes, no"},
                                                 {"who", "peer=filer", "write an address"},
                                                 {"who", "peer=10.5.1", "write an address"},
                                                 {"who", "peer=10.5.1.7/24", "10.5.1.0/24"},
                                                 {"who --link", "site=chicago", "chi"},
                                                 {"explain", "basis=initator", "did you mean 'initiator'?"},
                                                 {"explain", "service=store", "the configuration has none"},
                                                 {"links", "link=ny-chi", "did you mean 'ny:chi'?"},
                                                 {"sla", "link=ny-chi", "did you mean 'ny:chi'?"},
                                                 {"nfs", "uid=alice", "user=NAME"},
                                                 {"rpc", "state=server_slow", "did you mean 'server-slow'?"},
                                                 {"hosts", "state=silnet", "did you mean 'silent'?"},
                                                 {"findings", "severity=pages", "did you mean 'page'?"}}) {
        EXPECT_THAT(refusal(command, {condition}), HasSubstr(advice)) << command << " " << condition;
    }
    EXPECT_THAT(refusal("who", {"site=chi", "site=nyc"}), HasSubstr("'nyc'"));
}

TEST_F(Questions, ASiteThatOnlyHistoryStillHasIsFound) {
    live(1);
    config.edit<Sites>() = {};
    config.edit<Sites>().add("chicago", Prefix::parse("10.5.1.0/24"));
    EXPECT_EQ(bytes("who", {"site=chi"}), kAll);
}

TEST_F(Questions, NoFieldOfAnyQueryGivesASilentZero) {
    live(10);
    for (const auto& kind : product().queries) {
        for (const auto& field : kind.fields) {
            const Where where{field + "=54321"};
            if (refusal(kind.name, where).empty()) {
                EXPECT_THAT(ask(kind.name, where).notes, Contains(HasSubstr("nothing matches --where " + where[0])))
                    << kind.name;
            }
        }
    }
}

TEST_F(Questions, TheNoteNamesTheFilterThatLeftNothing) {
    live(1);
    for (const auto* command : {"who", "who --link", "explain", "nfs", "latency"}) {
        const auto notes = [&](const Where& where) {
            auto all = ask(command, where).notes;
            std::erase_if(all, [](const std::string& note) { return !note.starts_with("nothing matches"); });
            return all;
        };
        const auto of_alcie = ElementsAre("nothing matches --where user=alcie: did you mean 'alice'?");
        EXPECT_THAT(notes({"program=tool", "user=alcie"}), of_alcie) << command;
        EXPECT_THAT(notes({"user=bob", "user=alcie"}), of_alcie) << command;
        EXPECT_THAT(notes({"user=alice,bob"}), ElementsAre(HasSubstr("repeat --where"))) << command;
        EXPECT_THAT(notes({"user=alice", "job=601"}), ElementsAre(HasSubstr("never all at once"))) << command;
        EXPECT_THAT(notes({"user=alice", "user=bob"}), ElementsAre()) << command;
    }
    EXPECT_THAT(ask("nfs", {"user=alice"}, {{"slow", "1s"}}).notes, Not(Contains(HasSubstr("nothing matches"))));
}

TEST_F(Questions, ADayIsTheReadersOwnEvenWhenItHas25Hours) {
    for (int hour = 0; hour < 24 + 25 + 24; ++hour) {
        live(kHour);
    }
    const Parameters in_chicago{{"every", "1d"}, {"utc_offset", "-05:00,2026-11-01T07:00:00Z/-06:00"}};
    auto one_sum = in_chicago;
    one_sum.emplace_back("by", "none");
    for (const auto& [command, column] : {std::pair<std::string, std::string>("who", "sent_bytes"),
                                          {"who --link", "bytes"},
                                          {"explain", "bytes"},
                                          {"links", "switch_bytes"},
                                          {"nfs", "bytes"}}) {
        const auto table = ask(command, {}, command == "links" ? in_chicago : one_sum);
        EXPECT_THAT(cells(table, "time"), ElementsAre(Cell(kStart), Cell(kStart + kDay), Cell(kStart + 49 * kHour)))
            << command;
        EXPECT_THAT(cells(table, column), ElementsAre(Cell(24 * kAll), Cell(25 * kAll), Cell(24 * kAll))) << command;
        EXPECT_EQ(table.figure("step_seconds"), Cell(kDay)) << command;
    }
    EXPECT_THAT(cells(ask("nfs", {}, one_sum), "iops"), ElementsAre(Cell(5.0), Cell(5.0), Cell(5.0)));
}

TEST_F(Questions, WhyNamesAFullLinkWhoseCapacityOnlyItsSwitchKnows) {
    for (int second = 0; second < 10; ++second) {
        live(1);
    }
    EXPECT_THAT(ask("why", {}).title, HasSubstr("The link ny:chi on the way was 100% full"));
}

TEST_F(Questions, WhyNamesALinkThatWasFullForMostOfTheWait) {
    for (int second = 0; second < 10; ++second) {
        live(1, second < 4 ? kAll / 2 : kAll);
    }
    EXPECT_THAT(ask("why", {}).title, HasSubstr("The link ny:chi on the way was full for 6s of 10s."));
}

TEST_F(Questions, WhyCallsALinkFullOnlyIfItsSwitchDoes) {
    for (int second = 0; second < 10; ++second) {
        live(1);
    }
    auto& link = config.edit<Network>().links.front();
    link.capacity_bits_per_second = 2 * std::get<double>(ask("links", {}).at(0, "bits_per_second"));
    link.framing_bytes = 1'000'000;
    EXPECT_THAT(ask("why", {}).title, Not(HasSubstr("on the way")));
}

}  // namespace
}  // namespace inquest
