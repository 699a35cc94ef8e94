// A link's ledger, step by step, in the terms in which its trouble is judged.
#pragma once

#include "links/query/link_report.h"

namespace inquest {

// A loss counts from this share on.
constexpr double kNotableLoss = 0.01;

// Fewer lost packets than this may be chance.
constexpr double kLeastLostPackets = 10;

struct Party {
    std::string user, uid, program, job, host, service;

    auto operator<=>(const Party&) const = default;

    // A job may run on several hosts.
    bool is_same_work(const Party& other) const {
        return std::tie(user, program, job, service) == std::tie(other.user, other.program, other.job, other.service);
    }
};

// Bytes, unless the name says otherwise.
struct Amounts {
    double offered = 0;
    double delivered = 0;
    double proved = 0;  // Of those delivered: surely this party's.
    double packets = 0;
    double judged = 0;
    double lost = 0;
    double early = 0;  // Arrived, though no row has them as sent.
    double peak_bits_per_second = 0;
    double waiting_seconds = 0;
    double retransmits = 0;

    Amounts& operator+=(const Amounts& more);
    double lost_share() const { return judged > 0 ? lost / judged : 0; }
    double packets_in(double bytes) const;
};

// What one party moved in one class.
struct Stream {
    Party party;
    std::string traffic_class;  // As configured, or else the DSCP.
    std::vector<Amounts> steps;

    // A user, apart from what it does through a service. Those that are not people are one rival, under the empty name.
    std::string person;
    ledger::Names peers;
};

struct LinkStepFacts {
    TimeRange range;
    double seconds = 0;
    std::optional<double> use;  // By the switch or the agents, whichever is sharper.
    bool is_full = false;       // The link or a member.
    bool has_switch = false;
    double unexplained_bytes = 0;
    double discards = 0;
    double discarded_share = 0;
    ledger::Names full_classes;
    ledger::Names queued_classes;  // Their round trip has risen in a queue that is the link's.
};

struct LinkSeries {
    std::vector<LinkStepFacts> steps;
    std::vector<Stream> streams;
    std::optional<double> capacity;  // Of what one flow can use: the link, or its smallest member.
    double slip_seconds = 0;         // By how much the two ends may disagree on the time of a packet.
    bool rows_are_doubted = false;   // They exceed the switch's count, or their route is unknown.
    std::map<std::string, double> class_capacities;

    // That of the class, if there is one and it has any.
    std::optional<double> capacity_of(const ledger::Names& classes) const;
};

// Steps of which nothing is known are left out.
LinkSeries series_of(const LinkConfig& link, const LinkReport& report);

// The configured classes that are full.
ledger::Names full_classes(const LinkConfig& link, const LinkPeriod& period);

}  // namespace inquest
