#include "links/query/link_series.h"

#include <algorithm>
#include <cmath>

#include "base/apportion.h"
#include "core/select.h"
#include "links/ledger/losses.h"
#include "links/query/claim.h"
#include "traffic/model/timing.h"

namespace inquest {
namespace {

std::string_view class_in(const Rows& entries, std::size_t row) {
    const auto name = entries.key(row, "class");
    return name.empty() || name == kNoClass ? entries.key(row, "dscp") : name;
}

// A queue at one host delays only that host's flows, and one in the other direction delays these as much.
ledger::Names queued_classes(const LinkPeriod& period, std::optional<double> use) {
    constexpr double kBusy = 0.5;
    struct Votes {
        ledger::Names hosts, peers;
        std::uint64_t queued = 0;
        std::uint64_t calm = 0;
        std::uint64_t waiting_ms = 0;
    };
    const Rows& rows = period.entries;
    if (rows.total(ledger::queue_us) == 0 || period.reverse_bytes >= period.balance.attributed_bytes / 2) {
        return {};
    }
    std::map<std::string_view, Votes> by_class;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        Votes& votes = by_class[class_in(rows, row)];
        if (rows.value(row, ledger::queue_us) > 0) {
            votes.hosts.emplace(rows.key(row, kHostKey));
            votes.peers.emplace(rows.key(row, "peer"));
            votes.queued += rows.value(row, ledger::bytes);
            votes.waiting_ms += rows.value(row, ledger::waiting_ms);
        } else if (rows.value(row, ledger::rtt_samples) > 0) {
            votes.calm += rows.value(row, ledger::bytes);
        }
    }
    ledger::Names names;
    for (const auto& [name, votes] : by_class) {
        const bool is_shared = votes.hosts.size() > 1 && votes.peers.size() > 1;
        if (votes.queued > votes.calm && static_cast<Seconds>(votes.waiting_ms) >= 500 * period.balance.seconds &&
            (is_shared || (use >= kBusy && votes.calm == 0))) {
            names.emplace(name);
        }
    }
    return names;
}

// A switch's counter is cached for seconds, so agents see a short peak better. A late tick makes one end's second long.
std::optional<double> sharpest_use(const LinkReport& report, const LinkPeriod& period, bool trusts_rows) {
    const auto& balance = period.balance;
    const auto use = balance.use_of(report.capacities.link);
    const auto sum = ledger::sum_of(period.entries);
    if (!use || !trusts_rows || sum[ledger::bytes] == 0) {
        return use;
    }
    auto bytes = std::min(sum[ledger::bytes], sum[ledger::offered_bytes]);
    bytes -= balance.switch_bytes ? std::min(bytes, sum[ledger::doubtful_bytes]) : 0;
    const ledger::Balance seen{.seconds = balance.seconds,
                               .attributed_bytes = bytes + scaled(balance.framing_bytes, bytes, sum[ledger::bytes])};
    const auto by_agents = seen.use_of(report.capacities.link);
    return balance.switch_bytes ? std::max(use, by_agents) : by_agents;
}

Amounts amounts_of(std::span<const std::uint64_t> values) {
    const auto value = [&](ledger::Value measure) { return static_cast<double>(values[measure]); };
    return {.offered = value(ledger::offered_bytes),
            .delivered = value(ledger::bytes),
            .proved = value(ledger::sure_bytes) + value(ledger::unconfirmed_bytes),
            .packets = value(ledger::packets),
            .judged = value(ledger::judged_bytes),
            .lost = value(ledger::missing_bytes),
            .early = value(ledger::early_bytes),
            .peak_bits_per_second = traffic::peak_bits_per_second(values[ledger::peak]).value_or(0),
            .waiting_seconds = value(ledger::waiting_ms) / 1000,
            .retransmits = value(ledger::retransmits)};
}

}  // namespace

Amounts& Amounts::operator+=(const Amounts& more) {
    offered += more.offered;
    delivered += more.delivered;
    proved += more.proved;
    packets += more.packets;
    judged += more.judged;
    lost += more.lost;
    early += more.early;
    peak_bits_per_second = std::max(peak_bits_per_second, more.peak_bits_per_second);
    waiting_seconds += more.waiting_seconds;
    retransmits += more.retransmits;
    return *this;
}

double Amounts::packets_in(double bytes) const {
    constexpr double kFullPacketBytes = 1500;
    return bytes / (packets > 0 && delivered > 0 ? delivered / packets : kFullPacketBytes);
}

std::optional<double> LinkSeries::capacity_of(const ledger::Names& classes) const {
    const auto found = classes.size() == 1 ? class_capacities.find(*classes.begin()) : class_capacities.end();
    return found != class_capacities.end() ? found->second : capacity;
}

ledger::Names full_classes(const LinkConfig& link, const LinkPeriod& period) {
    ledger::Names names;
    for (const auto& each : link.classes) {
        ledger::Balance own{.seconds = period.balance.seconds};
        Rows sum(ledger::entries(), {});
        sum.merge(period.entries, {}, std::array{Filter{"class", {each.name}}});
        own.add(sum, link);
        if (own.use_of(each.capacity_bits_per_second) >= ledger::kFullLink) {
            names.insert(each.name);
        }
    }
    return names;
}

LinkSeries series_of(const LinkConfig& link, const LinkReport& report) {
    LinkSeries series{.capacity = report.capacities.link, .slip_seconds = ledger::kTickDelaySeconds};
    for (const auto& member : report.capacities.members) {
        series.capacity = std::min(series.capacity, member);
    }
    for (const auto& each : link.classes) {
        if (each.capacity_bits_per_second) {
            series.class_capacities[each.name] = *each.capacity_bits_per_second;
        }
    }
    const auto total = report.total();
    series.rows_are_doubted = !claim_about(report, total).trusts_rows();
    double worst_skew = 0;
    for (const auto& [host, clock] : report.watch.hub_time.clocks()) {
        const double skew = std::abs(clock.ahead_seconds - static_cast<double>(clock.shift)) + clock.doubt_seconds;
        worst_skew = report.watch.agents.contains(host) ? std::max(worst_skew, skew) : worst_skew;
    }
    const auto sum = ledger::sum_of(total.entries);
    series.slip_seconds +=
        worst_skew + traffic::mean_rtt_ms(sum[ledger::rtt_us], sum[ledger::rtt_samples]).value_or(0) / 2000;

    std::map<std::tuple<Party, bool, std::string>, Stream> streams;
    for (const auto& [start, period] : report.periods) {
        if (!period.balance.bits_per_second()) {
            continue;
        }
        const auto use = sharpest_use(report, period, !series.rows_are_doubted);
        const auto discards = static_cast<double>(period.discards());
        const auto packets = std::max(1., static_cast<double>(period.entries.total(ledger::packets)));
        series.steps.push_back(
            {.range = period.range,
             .seconds = static_cast<double>(period.balance.seconds),
             .use = use,
             .is_full = use >= ledger::kFullLink || report.full_member(period),
             .has_switch = period.balance.switch_bytes.has_value(),
             .unexplained_bytes = static_cast<double>(period.balance.unexplained_bytes().value_or(0)),
             .discards = discards,
             .discarded_share = discards / (discards + packets) * period.balance.explained_share().value_or(0),
             .full_classes = full_classes(link, period),
             .queued_classes = queued_classes(period, use)});
        const auto rows = regroup(
            period.entries, {"user", "uid", "program", "job", "host", "service", "basis", "dscp", "class", "peer"}, {});
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const auto key = [&](std::size_t column) { return std::string(rows.key(row, column)); };
            auto& stream = streams[{Party{key(0), key(1), key(2), key(3), key(4), key(5)},
                                    names_a_person(rows.key(row, 0), rows.key(row, 6)) || rows.key(row, 0) == kOthers,
                                    std::string(class_in(rows, row))}];
            stream.peers.emplace(rows.key(row, "peer"));
            stream.steps.resize(series.steps.size());
            stream.steps.back() += amounts_of(rows.values(row));
        }
    }
    for (auto& [name, stream] : streams) {
        const auto& [party, is_person, traffic_class] = name;
        stream.party = party;
        stream.traffic_class = traffic_class;
        stream.person = is_person ? party.user + "\n" + party.service : "";
        stream.steps.resize(series.steps.size());
        series.streams.push_back(std::move(stream));
    }
    return series;
}

}  // namespace inquest
