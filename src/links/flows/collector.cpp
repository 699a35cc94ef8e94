#include "links/flows/collector.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "links/model/datasets.h"

namespace inquest::flows {
namespace {

constexpr Seconds kFramesPerSecond = 30;
constexpr Seconds kRowsPerSecond = 4096;

}  // namespace

void Collector::configure(const Network& network) {
    network_ = network;
    switch_names_.clear();
    for (const auto& device : network_.switches) {
        switch_names_.push_back(device.name);
    }
    announced_rates_.clear();
    table_.emplace(network_.sites, switch_names_);
}

std::optional<std::size_t> Collector::switch_at(const Address& sender) const {
    // The longest prefix wins. A switch's own address yields only to the same address in another's list.
    std::optional<std::size_t> best;
    unsigned best_rank = 0;
    const auto owner = addresses_.find(sender);
    for (std::size_t number = 0; number < switch_names_.size(); ++number) {
        unsigned rank = owner != addresses_.end() && owner->second == switch_names_[number] ? 2 * 128 : 0;
        for (const auto& prefix : network_.switches[number].flows_from) {
            rank = prefix.contains(sender) ? std::max(rank, 2 * prefix.bits + 1) : rank;
        }
        if (rank > best_rank) {
            best = number;
            best_rank = rank;
        }
    }
    return best;
}

void Collector::take(const Datagram& datagram) {
    const auto number = switch_at(datagram.sender);
    if (!number) {
        ++losses_["datagrams came from an address of no [[switch]]"];
        ++from_strangers_;
        last_stranger_ = datagram.sender;
        return;
    }
    auto& arrivals = arrivals_[switch_names_[*number]];
    arrivals.sender = datagram.sender;
    ++arrivals.datagrams;
    try {
        decoder_.decode(datagram, decoded_);
        keep(*number);
    } catch (const Error& error) {
        ++losses_["datagrams were damaged"];
        ++arrivals.damaged;
        arrivals.damage = error.what();
    }
    while (decoder_.decode_late_set(decoded_)) {
        keep(*number);
    }
}

void Collector::keep(std::size_t switch_number) {
    auto& arrivals = arrivals_[switch_names_[switch_number]];
    arrivals.records[decoded_.format] += decoded_.records.size();
    if (decoded_.announced_rate != 0) {
        arrivals.rate = announced_rates_[{switch_number, decoded_.format}] = decoded_.announced_rate;
    }
    for (auto& record : decoded_.records) {
        long_flows_.keep_what_is_new(decoded_.sender, record);
        arrivals.rate = record.rate != 0 ? record.rate : arrivals.rate;
        if (record.time.length_ns() > FlowTable::kLongestFlowNs) {
            ++losses_["flows were counted only for their last hour"];
        }
        table_->add(switch_number, record);
    }
}

void Collector::count_overflow(std::uint64_t datagrams) {
    losses_["datagrams came faster than they could be read"] += datagrams;
    overflow_ += datagrams;
}

void Collector::move_to(Tick& tick, Seconds now, bool all) {
    const Seconds waited = now < moved_at_ ? kMinute : std::min(now - moved_at_, kMinute);
    if (table_->span() > 0 && (all || waited == kMinute || table_->span() <= waited * kFramesPerSecond)) {
        table_->move_to(tick, kRowsPerSecond * std::max<Seconds>(waited, 4));
        moved_at_ = now;
    }
    losses_["sets of records got no template that fits"] += decoder_.take_lost_sets(now * kNsPerSecond);
    for (const auto& [what, count] : std::exchange(losses_, {})) {
        if (count > 0) {
            tick.frame_at(now).count_loss(kSource, what, count);
        }
    }
    for (const auto& [exporter, stated] : std::exchange(announced_rates_, {})) {
        tick.frame_at(now)
            .rows(sampling_rates::dataset())
            .add({switch_names_[exporter.first], name_of(exporter.second), std::to_string(stated)}, {1});
    }
}

Check Collector::check_of(const SwitchConfig& device) const {
    Check check{.subject = "flows from " + device.name, .status = Check::Status::limited};
    const auto found = arrivals_.find(device.name);
    if (found == arrivals_.end()) {
        check.detail = "nothing has arrived";
        check.advice = "have it export to an address of [flows] listen, and list its source address in 'flows_from'";
        return check;
    }
    const Arrivals& arrivals = found->second;
    std::vector<std::string> facts{
        fmt::format("{} from {}", counted(arrivals.datagrams, "datagram"), arrivals.sender.text())};
    std::uint64_t records = 0;
    for (const auto& [kind, count] : arrivals.records) {
        facts.push_back(fmt::format("{} of {}", counted(count, "record"), name_of(kind)));
        records += count;
    }
    if (const auto one_in = arrivals.rate != 0 ? arrivals.rate : device.sampling_rate; one_in != 0) {
        facts.push_back(one_in == 1 ? "not sampled" : fmt::format("sampled 1 in {}", one_in));
    } else if (records > 0) {
        facts.emplace_back("no sampling rate stated");
        check.advice = "have it export its sampler's options, or set 'sampling_rate': 1 if it counts every packet";
    }
    if (records == 0) {
        check.advice = "turn on sampling or flow monitoring on its interfaces";
    }
    if (const auto waiting = decoder_.sets_waiting_from(arrivals.sender); waiting > 0) {
        facts.push_back(fmt::format("{} sets wait for their template", waiting));
        check.advice = "have it repeat its templates every minute";
    }
    if (arrivals.damaged > 0) {
        facts.push_back(fmt::format("{} damaged (the last: {})", arrivals.damaged, arrivals.damage));
        check.advice = "have it export sFlow v5, NetFlow v5 or v9, or IPFIX";
    }
    check.detail = join(facts, ", ");
    check.status = check.advice.empty() ? Check::Status::ok : Check::Status::limited;
    return check;
}

Checks Collector::checks() const {
    Checks checks;
    for (const auto& device : network_.switches) {
        checks.push_back(check_of(device));
    }
    if (from_strangers_ > 0) {
        checks.push_back(
            {"flows from elsewhere", Check::Status::limited,
             fmt::format("{} datagrams were ignored, the last from {}", from_strangers_, last_stranger_.text()),
             "if that is a switch, add the address to its 'flows_from'"});
    }
    if (overflow_ > 0) {
        checks.push_back({"flows lost", Check::Status::limited,
                          fmt::format("{} datagrams came faster than they could be read", overflow_),
                          "raise the sysctl net.core.rmem_max to 16777216, or sample fewer packets"});
    }
    return checks;
}

}  // namespace inquest::flows
