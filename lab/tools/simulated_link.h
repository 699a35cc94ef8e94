// A link from ny to chi, simulated in steps of 10 ms, and what its agents and its switch would record of it.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include <fmt/core.h>

#include "links/model/datasets.h"
#include "links/model/settings.h"
#include "store/memory/memory_history.h"
#include "traffic/model/datasets.h"
#include "traffic/model/timing.h"

namespace inquest {

// The distributions of <random> differ between libraries.
class Dice {
public:
    explicit Dice(unsigned seed) : random_(seed) {}

    double between(double least, double most) {
        return least + (most - least) * static_cast<double>(random_()) / 0x1p32;
    }
    bool chance(double share) { return between(0, 1) < share; }
    std::size_t below(std::size_t count) { return random_() % count; }

private:
    std::mt19937 random_;
};

class SimulatedLink {
public:
    static constexpr int kSlots = 100;
    static constexpr double kPacket = 1000;
    static constexpr double kCapacity = 125;  // Packets in a slot: 100 Mbit/s.

    // Amounts are packets in a slot.
    struct Flow {
        std::string user;
        int from = 1;
        int to = 1;
        double rate = 0;
        bool is_tcp = false;  // It halves its rate when it loses packets, and then has data waiting.
        std::string dscp = "cs0";
        Seconds since = 0;
        Seconds until = INT64_MAX;
        int period = 1;  // It sends in the first `duty` slots of each.
        int duty = 1;

        double allowed = 1;
        double lost = 0;
        std::deque<double> on_its_way;
    };

    struct Faults {
        double class_limit = INFINITY;  // For cs1.
        double limit = kCapacity;
        double random_loss = 0;
        Seconds random_loss_since = 0;
        double card_loss = 0;  // At chi-1.
        double path_loss = 0;  // On the way to chi-3 alone.
    };

    explicit SimulatedLink(Dice& dice) : dice_(dice), delay_slots_(dice.below(4)) {}

    Network network(bool has_switch) const {
        Network made{.switches = {{.name = "edge"}}};
        made.sites.add("chi", Prefix::parse("10.5.1.0/24"));
        made.sites.add("ny", Prefix::parse("10.5.2.0/24"));
        made.links = {{"ny:chi", kCapacity * kSlots * kPacket * 8, {{"ny", "chi"}}, {}, 0}};
        made.links[0].members.resize(has_switch ? 1 : 0, {"edge", "wan0"});
        return made;
    }

    void run_second(Seconds time, MemoryHistory& history) {
        const auto count = flows.size();
        std::array<std::vector<Counts>, 2> now{std::vector<Counts>(count), std::vector<Counts>(count)};
        // A late tick takes the first slots of the next second.
        std::array<int, 2> late{};
        std::ranges::generate(late, [&] { return dice_.chance(0.1) ? static_cast<int>(dice_.below(5)) : 0; });
        for (auto& end : counts_) {
            end.resize(count);
        }
        double carried = 0;
        for (int slot = 0; slot < kSlots; ++slot) {
            for (const int end : {0, 1}) {
                if (slot == late[end]) {
                    now[end] = std::exchange(counts_[end], std::vector<Counts>(count));
                }
            }
            carried += run_slot(time, slot);
        }
        record(time - 1, now, history);
        Frame polled{.start = time, .coverage = {{switches::source("edge", "wan0"), {time, time + 1}}}};
        polled.rows(switches::dataset())
            .add({"edge", "wan0", "out"}, {whole(carried * kPacket), whole(carried), 0, 0, 1});
        history.add("hub", std::move(polled));
    }

    std::vector<Flow> flows;
    Faults faults;
    std::set<std::string> without_agent;

private:
    struct Counts {
        double packets = 0;
        double peak = 0;
        double again = 0;
        double waiting_ms = 0;
        double missed = 0;
    };

    static std::uint64_t whole(double amount) { return std::llround(amount); }

    // Whole packets, with the right mean.
    double drawn(double packets) { return std::floor(packets + dice_.between(0, 1)); }

    double run_slot(Seconds time, int slot) {
        std::vector<double> sent;
        double in_class = 0;
        double others = 0;
        for (const auto& flow : flows) {
            const bool is_on =
                time >= flow.since && time < flow.until && (time * kSlots + slot) % flow.period < flow.duty;
            sent.push_back(is_on ? drawn(flow.rate * flow.allowed * dice_.between(0.9, 1.1)) : 0);
            (flow.dscp == "cs1" ? in_class : others) += sent.back();
        }
        const double class_passes = std::min(1., faults.class_limit / std::max(1., in_class));
        // The queue holds one slot's worth.
        credit_ = std::min(credit_ + faults.limit, 2 * faults.limit);
        const double offered = others + in_class * class_passes;
        const double link_passes = std::min(1., credit_ / std::max(1., offered));
        credit_ -= offered * link_passes;
        double carried = 0;
        for (std::size_t i = 0; i < flows.size(); ++i) {
            Flow& flow = flows[i];
            const double passed = drawn(sent[i] * link_passes * (flow.dscp == "cs1" ? class_passes : 1));
            const double arriving = drawn(passed * (time >= faults.random_loss_since ? 1 - faults.random_loss : 1) *
                                          (flow.to == 3 ? 1 - faults.path_loss : 1));
            carried += passed;
            flow.lost += sent[i] - arriving;
            flow.on_its_way.push_back(arriving);
            double arrived = 0;
            if (flow.on_its_way.size() > delay_slots_) {
                arrived = flow.on_its_way.front();
                flow.on_its_way.pop_front();
            }
            const double missed = flow.to == 1 ? drawn(arrived * faults.card_loss) : 0;
            for (const auto& [end, packets] : {std::pair(0, sent[i]), {1, arrived - missed}}) {
                counts_[end][i].packets += packets;
                counts_[end][i].peak = std::max(counts_[end][i].peak, packets);
            }
            counts_[1][i].missed += missed;
            if (flow.is_tcp) {
                const double again = sent[i] - arriving + missed;
                counts_[0][i].again += again;
                counts_[0][i].waiting_ms += flow.allowed < 1 && sent[i] > 0 ? 10 : 0;
                flow.allowed = again > 0 ? std::max(0.05, flow.allowed / 2) : std::min(1., flow.allowed + 0.02);
            }
        }
        return carried;
    }

    void record(Seconds time, const std::array<std::vector<Counts>, 2>& counts, MemoryHistory& history) const {
        const auto address = [](bool sends, int number) { return fmt::format("10.5.{}.{}", sends ? 2 : 1, number); };
        for (const bool sends : {true, false}) {
            const std::string_view site = sends ? "ny" : "chi";
            for (int number = 1; number <= 4; ++number) {
                Frame frame{.start = time, .coverage = {{"traffic", {time, time + 1}}}};
                frame.rows(addresses::dataset()).add({address(sends, number), site}, {1});
                for (std::size_t i = 0; i < flows.size(); ++i) {
                    const Flow& flow = flows[i];
                    const Counts& own = counts[sends ? 0 : 1][i];
                    if ((sends ? flow.from : flow.to) != number || own.packets + own.missed == 0) {
                        continue;
                    }
                    Rows& rows = frame.rows(traffic::dataset());
                    const auto values = rows.values(rows.row(
                        {sends ? flow.user : "www", "7", "tool", "", "", sends ? "chi" : "ny", site,
                         address(sends, number), address(!sends, sends ? flow.to : flow.from),
                         flow.is_tcp ? "tcp" : "udp", std::to_string(8000 + i), sends ? "yes" : "no", "", flow.dscp}));
                    values[sends ? traffic::sent_bytes : traffic::received_bytes] = whole(own.packets * kPacket);
                    values[sends ? traffic::sent_packets : traffic::received_packets] = whole(own.packets);
                    values[sends ? traffic::sent_peak : traffic::received_peak] =
                        traffic::peak_level(whole(own.peak * kPacket));
                    values[traffic::retransmits] = whole(own.again);
                    values[traffic::waiting_ms] = whole(own.waiting_ms);
                    values[traffic::rtt_samples] = sends && flow.is_tcp ? 1 : 0;
                    values[traffic::rtt_us] = values[traffic::rtt_samples] * (1000 + 20'000 * delay_slots_);
                    frame.rows(interfaces::dataset()).add({"eth0"}, {0, 0, 0, 0, 0, whole(own.missed)});
                }
                if (const auto host = fmt::format("{}-{}", site, number); !without_agent.contains(host)) {
                    history.add(host, std::move(frame));
                }
            }
        }
    }

    Dice& dice_;
    std::size_t delay_slots_;
    double credit_ = 0;
    std::array<std::vector<Counts>, 2> counts_;  // At senders and receivers, since their last tick.
};

}  // namespace inquest
