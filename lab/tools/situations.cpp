// usage: situations COUNT
// Draws networks and their traffic, records what agents and switches would count, and holds the answer to the truth.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "base/text.h"
#include "core/agents.h"
#include "core/select.h"
#include "links/model/datasets.h"
#include "links/query/claim.h"
#include "links/query/summarize.h"
#include "store/memory/memory_history.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using BytesByUser = std::map<std::string, double>;

class Situation {
public:
    // The frames of `late_host` are kept back until `catch_up`.
    explicit Situation(unsigned seed, std::string late_host = {}) : random_(seed), late_host_(std::move(late_host)) {
        draw_hosts();
        draw_links();
        draw_flows();
        for (Seconds start = kStart; start < kStart + kFrames * kSpan; start += kSpan) {
            record(start);
        }
        for (std::size_t i = 0; i < network_.links.size(); ++i) {
            const auto use = wires_[i].is_saturated ? 1 : between(0.05, 0.95);
            const auto capacity = 8 * std::max(1., wires_[i].frame_bytes) / (kFrames * kSpan) / use;
            network_.links[i].capacity_bits_per_second = capacity;
        }
    }

    LinkReport report(Seconds step = 0, bool prefers_stored = false) const {
        LinkInput input{history_, network_, kStart + kDay};
        input.least_rows_for_stored = prefers_stored ? 0 : UINT64_MAX;
        return report_on(input, network_.links[asked_], {kStart, kStart + kFrames * kSpan}, step, LinkSeconds::counted);
    }

    void store_ledger(int frames = kFrames) {
        summarize(history_, network_, network_.links, {kStart, kStart + frames * kSpan}, 1, kStart + kDay);
    }

    // A hub stores seconds only for a fleet with enough rows.
    void add_local_traffic() {
        for (Seconds start = kStart; start < kStart + kFrames * kSpan; start += kSpan) {
            Frame frame{.start = start, .span = kSpan};
            for (int port = 0; port < 100; ++port) {
                frame.rows(traffic::dataset())
                    .add({"www", "", "", "", "", traffic::kLoopbackSite, "", "", "", "tcp", std::to_string(port)}, {1});
            }
            history_.add("elsewhere", std::move(frame));
        }
    }

    void catch_up() {
        for (auto& frame : std::exchange(late_frames_, {})) {
            history_.add(late_host_, std::move(frame));
        }
    }

    void move_a_host_to_oslo() { network_.sites.add("oslo", Prefix::parse("10.5.2.2/32")); }

    static constexpr Seconds kSpan = 10;

    // Without a switch, nothing can be known of what no agent saw, and the answer says so.
    const BytesByUser& crossed() const {
        return has_switch_ ? wires_[asked_].crossed : wires_[asked_].crossed_in_sight;
    }
    const BytesByUser& offered() const { return wires_[asked_].offered_in_sight; }

    // Somebody has most of the link, from hosts whose agents ran, and the route is configured.
    bool has_visible_culprit() const {
        double all = 0;
        for (const auto& [user, bytes] : wires_[asked_].crossed) {
            all += bytes;
        }
        const auto& wire = wires_[asked_].crossed;
        return shape_ != Shape::parallel && wire.contains(kCulprit) && wire.at(kCulprit) > 0.6 * all &&
               std::ranges::all_of(flows_, [&](const Flow& flow) {
                   return flow.user != kCulprit || (flow.initiator()->has_agent && !flow.initiator()->falls_silent);
               });
    }

    static constexpr const char* kCulprit = "mallory";

private:
    static constexpr Seconds kStart = 1'800'000'000;
    static constexpr int kFrames = 3;
    static constexpr std::uint64_t kPacket = 1400;
    static constexpr std::uint32_t kFraming = 18;

    enum class Shape { single, bundle, parallel, two_hops };

    struct Host {
        std::string name, site, address;
        bool has_agent = true;
        bool falls_silent = false;
        Seconds ahead = 0;
        Frame frame;

        bool watches(Seconds time) const { return has_agent && !(falls_silent && time > kStart); }
    };

    struct Flow {
        std::string user;
        Host* from = nullptr;
        Host* to = nullptr;
        bool is_pulled = false;
        bool is_udp = false;
        bool is_in_container = false;
        bool uses_proxy = false;
        double cached_share = 0;  // What the proxy adds from its cache.
        std::string port;
        std::uint64_t packets = 0;  // In each frame.
        std::size_t lane = 0;       // Which member, or which of two parallel links.
        int first_frame = 0;

        Host* initiator() const { return is_pulled ? to : from; }
    };

    struct Wire {
        double loss = 0;
        bool is_saturated = false;
        double frame_bytes = 0;
        BytesByUser crossed, crossed_in_sight, offered_in_sight;
    };

    // The distributions of <random> differ between libraries.
    double between(double least, double most) {
        return least + (most - least) * static_cast<double>(random_()) / 0x1p32;
    }
    bool chance(double share) { return between(0, 1) < share; }
    std::size_t below(std::size_t count) { return random_() % count; }
    Host& host(const std::string& site, std::size_t number) { return hosts_.at(fmt::format("{}-{}", site, number)); }

    void draw_hosts() {
        for (int net = 1; const std::string site : {"chi", "ny", "oslo"}) {
            network_.sites.add(site, Prefix::parse(fmt::format("10.5.{}.0/24", net)));
            for (const int number : {1, 2, 3, kProxy, kGateway}) {
                const auto name = fmt::format("{}-{}", site, number);
                const bool exists = number <= 3 || (site == "chi" && number == kProxy) || number == kGateway;
                hosts_[name] = {name,
                                site,
                                fmt::format("10.5.{}.{}", net, number),
                                exists && chance(number == kGateway ? 0.3 : 0.85),
                                chance(0.06),
                                chance(0.1) ? kSpan * (static_cast<Seconds>(below(120)) - 60) : 0};
            }
            ++net;
        }
        natted_site_ = chance(0.15) ? (chance(0.5) ? "chi" : "ny") : "";
        gateway_sees_inside_ = chance(0.5);
    }

    void draw_links() {
        shape_ = static_cast<Shape>(below(4));
        has_switch_ = shape_ == Shape::bundle || chance(0.75);
        network_.switches = {{.name = "edge"}};
        const auto add = [&](const std::string& name, std::vector<SitePair> carries, SitePair ends) {
            auto& link = network_.links.emplace_back(
                LinkConfig{.name = name, .carries = std::move(carries), .ends = std::move(ends)});
            for (int lane = 0; has_switch_ && lane < (shape_ == Shape::bundle ? 2 : 1); ++lane) {
                link.members.push_back({"edge", fmt::format("{}/{}", name, lane)});
            }
            // Most links lose nothing. Others lose a little, are overrun, or lose to bursts although they have room.
            const double kind = between(0, 1);
            wires_.push_back({.loss = kind < 0.5    ? 0
                                      : kind < 0.7  ? between(0, 0.01)
                                      : kind < 0.93 ? between(0.02, 0.6)
                                                    : between(0.02, 0.3),
                              .is_saturated = kind >= 0.7 && kind < 0.93});
        };
        const SitePair direct{"ny", "chi"};
        if (shape_ == Shape::two_hops) {
            add("oslo:ny", {{"oslo", "ny"}, {"oslo", "chi"}}, {"oslo", "ny"});
            add("ny:chi", {direct, {"oslo", "chi"}}, direct);
        } else {
            add("wan0", {direct}, direct);
        }
        if (shape_ == Shape::parallel) {
            add("wan1", {direct}, direct);
        }
        asked_ = below(network_.links.size());
    }

    Flow draw_flow(const std::string& user, double packets) {
        const bool is_far = shape_ == Shape::two_hops && chance(0.65);
        Flow flow{.user = user,
                  .from = &host(is_far ? "oslo" : "ny", 1 + below(3)),
                  .to = &host(is_far && chance(0.3) ? "ny" : "chi", 1 + below(3)),
                  .is_pulled = chance(0.45),
                  .is_in_container = chance(0.2),
                  .port = std::to_string(8000 + below(3)),
                  .packets = static_cast<std::uint64_t>(packets),
                  .lane = below(2),
                  .first_frame = chance(0.3) ? 1 : 0};
        flow.is_udp = !flow.is_pulled && chance(0.3);
        flow.uses_proxy = flow.is_pulled && flow.to->site == "chi" && chance(0.3);
        flow.cached_share = flow.uses_proxy && chance(0.3) ? between(0, 3) : 0;
        return flow;
    }

    void draw_flows() {
        constexpr auto kUsers = std::to_array({"alice", "bob", "carol", "dave"});
        double all = 0;
        for (auto count = 2 + below(6); count > 0; --count) {
            const double packets = between(1000, 30'000);
            flows_.push_back(draw_flow(kUsers[below(kUsers.size())], packets));
            all += packets;
        }
        // The rest are close races.
        if (chance(0.8)) {
            const double packets = all * between(1, 10);
            for (auto parts = 1 + below(2), part = parts; part > 0; --part) {
                flows_.push_back(draw_flow(kCulprit, packets / static_cast<double>(parts)));
            }
        }
    }

    std::vector<std::size_t> way_of(const Flow& flow) const {
        if (shape_ != Shape::two_hops) {
            return {shape_ == Shape::parallel ? flow.lane : 0};
        }
        return flow.from->site == "ny" ? std::vector<std::size_t>{1}
               : flow.to->site == "ny" ? std::vector<std::size_t>{0}
                                       : std::vector<std::size_t>{0, 1};
    }

    struct Socket {
        Host* host;
        std::string user, program, local;
        std::string opened;
    };

    static void count(const Socket& at, const Host& peer, const std::string& local_site, std::string_view protocol,
                      std::string_view port, bool sends, std::uint64_t packets, std::uint64_t again = 0) {
        const auto out = sends ? packets : 0;
        const auto in = sends ? 0 : packets;
        at.host->frame.rows(traffic::dataset())
            .add({at.user, "", at.program, "", "", peer.site, local_site, at.local, peer.address, protocol, port,
                  at.opened, ""},
                 {out * kPacket, in * kPacket, out, in, 0, again});
    }

    // `out` packets leave the sender, and `in` arrive. Returns whether any agent saw them.
    bool record_transfer(const Flow& flow, Seconds time, std::uint64_t out, std::uint64_t in) {
        const std::string_view protocol = flow.is_udp ? "udp" : "tcp";
        const auto again = flow.is_udp ? 0 : out - in;
        Host* server = flow.is_pulled ? flow.from : flow.to;
        Socket client{flow.initiator(), flow.user, "curl",
                      flow.is_in_container ? "172.17.0.2" : flow.initiator()->address, "yes"};
        if (flow.uses_proxy) {
            Host& proxy = host("chi", kProxy);
            const auto served = in + static_cast<std::uint64_t>(static_cast<double>(in) * flow.cached_share);
            count(client, proxy, "chi", "tcp", "3128", false, served);
            count({&proxy, "proxy", "squid", proxy.address, "no"}, *client.host, "chi", "tcp", "3128", true, served);
            client = {&proxy, "proxy", "squid", proxy.address, "yes"};
        }
        const auto& site = client.host->site;
        const bool pushes = !flow.is_pulled;
        const auto at_client = pushes ? out : in;
        count(client, *server, site, protocol, flow.port, pushes, at_client, pushes ? again : 0);
        Host* seen_as = site == natted_site_ ? &host(site, kGateway) : client.host;
        if (seen_as != client.host) {
            const std::string nobody(kUnattributed);
            count({seen_as, nobody, nobody, seen_as->address}, *server, site, protocol, "", pushes, at_client);
            if (gateway_sees_inside_) {
                count({seen_as, nobody, nobody, server->address}, *client.host, server->site, protocol, "", !pushes,
                      at_client);
            }
        }
        count({server, "www", "server", server->address, "no"}, *seen_as, server->site, protocol, flow.port, !pushes,
              pushes ? in : out, pushes ? 0 : again);
        return client.host->watches(time) || seen_as->watches(time) || server->watches(time);
    }

    void record_flow(const Flow& flow, Seconds time, Frame& of_switch) {
        std::vector<std::uint64_t> packets{flow.packets};
        const auto way = way_of(flow);
        for (const auto link : way) {
            // TCP slows down, and so loses little.
            const double loss = flow.is_udp ? wires_[link].loss * between(0.9, 1.1) : wires_[link].loss / 30;
            packets.push_back(static_cast<std::uint64_t>(static_cast<double>(packets.back()) * (1 - loss)));
        }
        const bool is_in_sight = record_transfer(flow, time, packets.front(), packets.back());
        for (std::size_t hop = 0; hop < way.size(); ++hop) {
            Wire& wire = wires_[way[hop]];
            const auto crossed = packets[hop + 1];
            wire.frame_bytes += static_cast<double>(crossed * (kPacket + kFraming));
            wire.crossed[flow.user] += static_cast<double>(crossed * kPacket);
            wire.crossed_in_sight[flow.user] += static_cast<double>(is_in_sight ? crossed * kPacket : 0);
            wire.offered_in_sight[flow.user] += static_cast<double>(is_in_sight ? flow.packets * kPacket : 0);
            if (const auto& members = network_.links[way[hop]].members; !members.empty()) {
                of_switch.rows(switches::dataset())
                    .add({"edge", members[flow.lane % members.size()].interface, "out"},
                         {crossed * (kPacket + kFraming), crossed});
            }
        }
    }

    void record(Seconds time) {
        for (auto& [name, each] : hosts_) {
            each.frame = {.start = time + each.ahead, .span = kSpan};
        }
        Frame of_switch{.start = time, .span = kSpan};
        for (const auto& flow : flows_) {
            if (time >= kStart + flow.first_frame * kSpan) {
                record_flow(flow, time, of_switch);
            }
        }
        for (const auto& link : network_.links) {
            for (const auto& member : link.members) {
                of_switch.rows(switches::dataset()).add({"edge", member.interface, "out"}, {0, 0, 0, 0, kSpan});
                of_switch.cover({switches::source("edge", member.interface), {time, time + kSpan}});
            }
        }
        history_.add("hub", std::move(of_switch));
        for (auto& [name, each] : hosts_) {
            if (each.watches(time)) {
                Frame& frame = each.frame;
                frame.rows(addresses::dataset()).add({each.address, each.site}, {kSpan});
                frame.cover({std::string(traffic::kSource), {frame.start, frame.start + kSpan}});
                const ClockSkew skew{each.ahead * kNsPerSecond, 1'000'000};
                clocks::note(frame, skew);
                if (name == late_host_) {
                    late_frames_.push_back(std::move(frame));
                } else {
                    history_.add(name, std::move(frame));
                }
                const AgentReport heard{.host = name,
                                        .heard_ns = (time + kSpan) * kNsPerSecond,
                                        .status = {.resolution = kSpan, .skew = skew},
                                        .revision = static_cast<std::uint64_t>(time)};
                history_.put(std::array{heard.record()});
            }
        }
    }

    static constexpr int kProxy = 9;
    static constexpr int kGateway = 254;

    std::mt19937 random_;
    std::string late_host_;
    std::vector<Frame> late_frames_;
    Network network_;
    std::map<std::string, Host> hosts_;
    std::string natted_site_;
    bool gateway_sees_inside_ = false;
    Shape shape_ = Shape::single;
    bool has_switch_ = false;
    std::vector<Wire> wires_;  // One for each link.
    std::size_t asked_ = 0;
    std::vector<Flow> flows_;
    MemoryHistory history_;
};

std::string largest_in(const BytesByUser& truth) {
    return truth.empty() ? "" : std::ranges::max_element(truth, {}, &BytesByUser::value_type::second)->first;
}

// Returns the uncertainty of the culprit's row, as a share of all rows.
double check_rows(const Situation& situation, const LinkPeriod& total) {
    constexpr double kRoundingBytes = 1500;
    const auto rows = regroup(total.entries, {"user", "basis"}, {});
    BytesByUser sure;
    double uncertainty = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (const std::string user(rows.key(row, 0)); names_a_person(user, rows.key(row, 1))) {
            const auto least = static_cast<double>(rows.value(row, ledger::sure_bytes));
            sure[user] += least;
            uncertainty +=
                user == Situation::kCulprit ? static_cast<double>(rows.value(row, ledger::bytes)) - least : 0;
        }
    }
    for (const auto& [user, least] : sure) {
        // The proxy and the servers did move what they are charged.
        const auto& truth = situation.crossed();
        if (user != "proxy" && user != "www") {
            EXPECT_LE(least, (truth.contains(user) ? truth.at(user) : 0) + kRoundingBytes) << user;
        }
    }
    return uncertainty / std::max(1., static_cast<double>(total.balance.attributed_bytes));
}

unsigned situation_count = 0;

TEST(Situations, NameTheLargestUserOrNobodyAndSeldomNobody) {
    std::size_t named = 0;
    std::vector<double> uncertainties;  // Of those with a visible culprit.
    for (unsigned seed = 1; seed <= situation_count; ++seed) {
        const Situation situation(seed);
        const auto report = situation.report();
        const auto total = report.total();
        const auto claim = claim_about(report, total);
        SCOPED_TRACE(fmt::format("seed {}: {}", seed, claim.sentence));
        if (!claim.user.empty()) {
            EXPECT_EQ(claim.user,
                      largest_in(claim.kind == Claim::Kind::largest ? situation.crossed() : situation.offered()));
        }
        const double of_culprit = check_rows(situation, total);
        if (situation.has_visible_culprit()) {
            named += claim.user == Situation::kCulprit ? 1 : 0;
            const auto of_sum = static_cast<double>(total.balance.uncertainty_bytes) /
                                std::max(1., static_cast<double>(total.balance.attributed_bytes));
            uncertainties.push_back(std::max(of_culprit, of_sum));
        }
    }
    ASSERT_GT(uncertainties.size(), situation_count / 5);
    std::ranges::sort(uncertainties);
    const double share_named = static_cast<double>(named) / static_cast<double>(uncertainties.size());
    fmt::print("{} have a visible culprit: {:.1f}% name it, with a median uncertainty of {:.2f}%\n",
               uncertainties.size(), 100 * share_named, 100 * uncertainties[uncertainties.size() / 2]);
    EXPECT_GE(share_named, 0.95);
    EXPECT_LT(uncertainties[uncertainties.size() / 2], 0.02);
}

std::set<std::string> lines_of(const LinkReport& report) {
    std::set<std::string> lines;
    for (const auto& [start, period] : report.periods) {
        lines.insert(fmt::format("{} {} {}", start, period.balance.uncertainty_bytes, period.reverse_bytes));
        for (const Rows* rows : {&period.entries, &period.uncounted}) {
            for (std::size_t row = 0; row < rows->size(); ++row) {
                auto line = std::to_string(start);
                for (std::size_t column = 0; column < rows->keys().size(); ++column) {
                    line += fmt::format(" {}", rows->key(row, column));
                }
                std::ranges::for_each(rows->values(row), [&](auto value) { line += fmt::format(" {}", value); });
                lines.insert(line);
            }
        }
    }
    return lines;
}

TEST(Situations, HaveAStoredLedgerThatEqualsTheRawJoinWhateverComesLateOrChanges) {
    unsigned outdated = 0;
    for (unsigned seed = 1; seed <= situation_count / 25; ++seed) {
        SCOPED_TRACE(fmt::format("seed {}", seed));
        Situation situation(seed, seed % 2 == 0 ? "ny-1" : "chi-2");
        situation.add_local_traffic();
        const auto compare = [&](const char* when) {
            auto stored = situation.report(Situation::kSpan, true);
            EXPECT_EQ(lines_of(stored), lines_of(situation.report(Situation::kSpan))) << when;
            return stored;
        };
        situation.store_ledger();
        EXPECT_TRUE(compare("at first").has_stored);
        situation.catch_up();
        outdated += compare("after late data").notes.empty() ? 0 : 1;
        situation.store_ledger(1);
        compare("when a redo was cut off");
        situation.store_ledger();
        EXPECT_EQ(compare("after the redo").notes, std::vector<std::string>{});

        // A sum of stored intervals pairs the ends less widely than one join does, and must be as true.
        const auto sum = situation.report(0, true);
        const auto claim = claim_about(sum, sum.total());
        EXPECT_TRUE(sum.has_stored);
        check_rows(situation, sum.total());
        if (claim.kind == Claim::Kind::largest) {
            EXPECT_EQ(claim.user, largest_in(situation.crossed()));
        }

        situation.move_a_host_to_oslo();
        EXPECT_FALSE(compare("after a change of the sites").has_stored);
        situation.store_ledger();
        EXPECT_TRUE(compare("after its redo").has_stored);
    }
    EXPECT_GT(outdated, situation_count / 50);
}

}  // namespace
}  // namespace inquest

int main(int count, char** words) {
    testing::InitGoogleTest(&count, words);
    inquest::situation_count = inquest::parse_number<unsigned>(count == 2 ? words[1] : "").value_or(0);
    if (inquest::situation_count == 0) {
        std::fputs("usage: situations COUNT\n", stderr);
        return 2;
    }
    return RUN_ALL_TESTS();
}
