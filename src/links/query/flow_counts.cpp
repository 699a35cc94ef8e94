#include "links/query/flow_counts.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "links/model/datasets.h"

namespace inquest {
namespace {

// Exporters repeat their options every 30 minutes at the least.
constexpr Seconds kLatestRate = 35 * kMinute;

// Where several hosts collect, each of so many parts of a range is taken from the one that got most.
constexpr Seconds kCollectorParts = 24;

// Of views of the same packets, takes the one that saw most. Another stands in for a flow only where it saw more than
// chance explains: the larger of two estimates would be too large.
FlowCounts best_of(std::vector<FlowCounts> views) {
    const auto total = [](const FlowCounts& view) {
        double bytes = 0;
        for (const auto& [key, count] : view) {
            bytes += count.bytes;
        }
        return bytes;
    };
    if (views.empty()) {
        return {};
    }
    FlowCounts best = std::exchange(*std::ranges::max_element(views, {}, total), {});
    // What one view has without its port or its addresses, another may have with them.
    const auto is_coarse = [](const auto& flow) { return flow.first.port == kOther; };
    if (std::ranges::any_of(best, is_coarse)) {
        return best;
    }
    for (const auto& view : views) {
        for (const auto& flow : view) {
            const auto& [key, count] = flow;
            const auto known = best.find(key);
            const auto before = known == best.end() ? FlowCount{} : known->second;
            if (!is_coarse(flow) && count.bytes - count.error_bytes() > before.bytes + before.error_bytes()) {
                best[key] = count;
            }
        }
    }
    return best;
}

// A member of the link, or of another on the same switch.
struct NumberedPort {
    const LinkMember* member;
    bool is_own;
    std::string index;  // Empty if unknown.
};

class FlowReader {
public:
    FlowReader(const LinkInput& input, const LinkConfig& link, const LinkWatch& watch)
        : input_(input), link_(link), watch_(watch), carried_(link.carries.begin(), link.carries.end()) {
        for (const auto& member : link.members) {
            own_switches_.insert(member.switch_name);
        }
    }

    // A switch that restarts may number its interfaces anew, so the range is cut where it did.
    void read(TimeRange range, std::vector<std::pair<TimeRange, FlowCounts>>& parts, int cuts_left = 16) {
        const auto middle = round_down(range.since + range.length() / 2, watch_.unit);
        if (cuts_left > 0 && middle > range.since && is_renumbered(range)) {
            read({range.since, middle}, parts, cuts_left - 1);
            read({middle, range.until}, parts, cuts_left - 1);
            return;
        }
        ports_ = ports_in(range);
        const auto exporters = scan(range, {"host", "switch", "input", "output"}, {}).rows();
        Filter switches = choose_switches(exporters);
        if (switches.values.empty()) {
            return;
        }
        learn_rates(range, switches);
        auto keys = flows::dataset().keys;
        keys.emplace_back(kHostKey);
        const Seconds step =
            exporters.text_count(0) > 1 ? round_up(range.length() / kCollectorParts + 1, watch_.unit) : 0;
        for (const auto& [start, rows] : scan(range, keys, {switches}, step).steps) {
            const TimeRange part{std::max(start, range.since), std::min(start + step, range.until)};
            parts.emplace_back(step == 0 || part.length() <= 0 ? range : part, count(rows));
        }
    }

private:
    Scanned scan(TimeRange range, std::vector<std::string> by, std::vector<Filter> where, Seconds step = 0) const {
        return input_.history.scan({&flows::dataset(), range, std::move(by), std::move(where), step});
    }

    std::vector<NumberedPort> ports_in(TimeRange range) const {
        std::vector<NumberedPort> ports;
        if (own_switches_.empty()) {
            return ports;
        }
        const auto rows = input_.history
                              .scan({.dataset = &switches::dataset(),
                                     .range = range,
                                     .by = {"switch", "interface"},
                                     .where = {{"switch", {own_switches_.begin(), own_switches_.end()}}}})
                              .rows();
        const auto add = [&](const LinkMember& member, bool is_own) {
            auto& port = ports.emplace_back(NumberedPort{&member, is_own});
            for (std::size_t row = 0; row < rows.size(); ++row) {
                if (rows.key(row, 0) == member.switch_name && rows.key(row, 1) == member.interface &&
                    rows.value(row, switches::if_index) != 0) {
                    port.index = std::to_string(rows.value(row, switches::if_index));
                }
            }
        };
        for (const auto& member : link_.members) {
            add(member, true);
        }
        for (const auto& other : input_.network.links) {
            for (const auto& member : other.members) {
                if (is_alternative(other) && own_switches_.contains(member.switch_name)) {
                    add(member, false);
                }
            }
        }
        return ports;
    }

    bool is_renumbered(TimeRange range) const {
        return !std::ranges::equal(ports_in({range.since, range.since + 1}), ports_in({range.until - 1, range.until}),
                                   [](const NumberedPort& first, const NumberedPort& last) {
                                       return !first.is_own || first.index == last.index;
                                   });
    }

    // Whether the same sites' traffic may take that link in place of this one.
    bool is_alternative(const LinkConfig& other) const {
        return other.name != link_.name && other.hop == link_.hop &&
               std::ranges::any_of(other.carries, [&](const SitePair& pair) { return carried_.contains(pair); });
    }

    // The link's own if they export. Else any other, by the sites.
    Filter choose_switches(const Rows& exporters) {
        ledger::Names own;
        ledger::Names others;
        names_ports_.clear();
        for (std::size_t row = 0; row < exporters.size(); ++row) {
            const auto name = exporters.key(row, 1);
            (own_switches_.contains(name) ? own : others).emplace(name);
            for (const auto& port : ports_) {
                if (port.is_own && port.member->switch_name == name && !port.index.empty() &&
                    (port.index == exporters.key(row, 2) || port.index == exporters.key(row, 3))) {
                    names_ports_.emplace(name);
                }
            }
        }
        for (const auto& other : input_.network.links) {
            if (is_alternative(other)) {
                std::ranges::for_each(other.members, [&](const LinkMember& each) { others.erase(each.switch_name); });
            }
        }
        const auto& chosen = own.empty() ? others : own;
        return {"switch", {chosen.begin(), chosen.end()}};
    }

    // A rate that comes late also holds for the records before it.
    void learn_rates(TimeRange range, const Filter& switches) {
        rates_.clear();
        const TimeRange around{range.since - kLatestRate, range.until + kLatestRate};
        const auto stated =
            input_.history.scan({&sampling_rates::dataset(), around, {"switch", "format", "rate"}, {switches}}).rows();
        std::map<std::pair<std::string, std::string>, std::pair<std::uint64_t, std::uint32_t>> commonest;
        for (std::size_t row = 0; row < stated.size(); ++row) {
            if (const auto rate = parse_number<std::uint32_t>(stated.key(row, 2))) {
                const std::pair<std::string, std::string> exporter(stated.key(row, 0), stated.key(row, 1));
                auto& best = commonest[exporter];
                best = std::max(best, {stated.value(row, 0), *rate});
                rates_[exporter] = best.second;
            }
        }
    }

    // 0 if nobody has said.
    std::uint32_t rate_of(std::string_view name, std::string_view format, std::string_view stated) const {
        if (const auto rate = parse_number<std::uint32_t>(stated)) {
            return *rate;
        }
        const auto device = std::ranges::find(input_.network.switches, name, &SwitchConfig::name);
        if (device != input_.network.switches.end() && device->sampling_rate != 0) {
            return device->sampling_rate;
        }
        const auto late = rates_.find({std::string(name), std::string(format)});
        return late == rates_.end() ? 0 : late->second;
    }

    // Interfaces decide where the records use the numbers that the switch's counters have. They may not: a bundle is
    // polled as one, and sampled by its members. An exporter that gives one interface for both ends tells no direction.
    bool belongs(std::string_view name, std::string_view input, std::string_view output, bool is_carried) const {
        bool may_belong = !own_switches_.contains(name);
        for (const auto& port : ports_) {
            if (port.member->switch_name != name) {
                continue;
            }
            const auto side = port.member->outbound ? output : input;
            if (!side.empty() && side == port.index) {
                return port.is_own && (input != output || is_carried);
            }
            may_belong |= port.is_own && (side.empty() || port.index.empty() || !names_ports_.contains(name));
        }
        return may_belong && is_carried;
    }

    FlowCount count_of(std::span<const std::uint64_t> values, std::uint32_t stated_rate) const {
        const double rate = std::max(stated_rate, 1U);
        const double framing = link_.framing_bytes;
        const auto bytes = static_cast<double>(values[flows::bytes]);
        const auto packets = static_cast<double>(values[flows::packets]);
        const double frames = bytes + packets * framing;
        const double squares =
            static_cast<double>(values[flows::square_bytes]) + framing * (2 * bytes + framing * packets);
        return stated_rate == 0 ? FlowCount{frames, 0, frames, packets}
                                : FlowCount{rate * frames, rate * (rate - 1) * squares};
    }

    FlowCounts count(const Rows& rows) const {
        // By the switch, and then by the collector, the format, and where in the switch the packets were observed.
        std::map<std::string_view, std::map<std::array<std::string_view, 4>, FlowCounts>> views;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const auto key = [&](std::string_view name) { return rows.key(row, name); };
            const auto name = key("switch");
            const auto input = key("input");
            const auto output = key("output");
            const bool is_carried =
                carried_.contains({std::string(watch_.places.site(key("source"), key("source_site"))),
                                   std::string(watch_.places.site(key("destination"), key("destination_site")))});
            if (!belongs(name, input, output, is_carried)) {
                continue;
            }
            const auto point = input == output && !names_ports_.contains(name) ? input : "";
            views[name][{key(kHostKey), key("format"), key("observed"), point}]
                 [{std::string(key("source")), std::string(key("destination")), std::string(key("protocol")),
                   std::string(key("port")), is_carried}]
                     .add(count_of(rows.values(row), rate_of(name, key("format"), key("rate"))));
        }

        // Members carry different packets. Other switches may have seen the same ones.
        std::vector<FlowCounts> by_switch(1);
        for (auto& [name, of_switch] : views) {
            std::vector<FlowCounts> alike;
            for (auto& [view, counts] : of_switch) {
                alike.push_back(std::move(counts));
            }
            auto& sum = own_switches_.contains(name) ? by_switch.front() : by_switch.emplace_back();
            for (const auto& [flow, more] : best_of(std::move(alike))) {
                sum[flow].add(more);
            }
        }
        return best_of(std::move(by_switch));
    }

    const LinkInput& input_;
    const LinkConfig& link_;
    const LinkWatch& watch_;
    std::set<SitePair> carried_;
    ledger::Names own_switches_;

    // Of the range that is being read.
    std::vector<NumberedPort> ports_;
    ledger::Names names_ports_;  // The switches whose records name a member by its number.
    std::map<std::pair<std::string, std::string>, std::uint32_t> rates_;  // By switch and format.
};

}  // namespace

void FlowCount::add(const FlowCount& other, double share) {
    bytes += share * other.bytes;
    variance += share * other.variance;
    unrated_bytes += share * other.unrated_bytes;
    unrated_packets += share * other.unrated_packets;
}

double FlowCount::error_bytes() const {
    return 1.96 * std::sqrt(variance);
}

std::vector<std::pair<TimeRange, FlowCounts>> flow_counts(const LinkInput& input, const LinkConfig& link,
                                                          const LinkWatch& watch, TimeRange range) {
    std::vector<std::pair<TimeRange, FlowCounts>> parts;
    FlowReader(input, link, watch).read(range, parts);
    return parts;
}

}  // namespace inquest
