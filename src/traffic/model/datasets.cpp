#include "traffic/model/datasets.h"

namespace inquest {

const Dataset& traffic::dataset() {
    static const std::vector<Measure> measures{{"sent_bytes"},
                                               {"received_bytes"},
                                               {"sent_packets"},
                                               {"received_packets"},
                                               {"dropped_bytes"},
                                               {"retransmits"},
                                               {"sent_peak", Measure::Merge::max},
                                               {"received_peak", Measure::Merge::max},
                                               {"rtt_us"},
                                               {"rtt_samples"},
                                               {"queue_us"},
                                               {"waiting_ms"},
                                               {"missed_packets"}};
    static const std::vector<std::string> sites{"local_site", "site"};
    // A link's query begins by asking the whole fleet for its peers, since the configuration may have moved some.
    static const Dataset peers{.name = "traffic/peers",
                               .keys = {"local_site", "site", "peer", "wire_peer"},
                               .measures = measures,
                               .lead_keys = sites};
    static const Dataset shape{
        .name = "traffic",
        .keys = {"user", "uid", "program", "job", "cgroup", "site", "local_site", "local", "peer", "protocol", "port",
                 "opened", "wire_peer", "dscp"},
        .measures = measures,
        .max_rows = 4096,
        .drop_order = {{"port"},
                       {"peer", "local", "wire_peer"},
                       {"cgroup"},
                       {"program", "job"},
                       {"user", "uid", "protocol", "dscp"}},
        .weight = {sent_bytes, received_bytes},
        .fair_to = "user",
        .lead_keys = sites,
        .digest = &peers,
        .indexed_keys = {"user", "job"},
        .has_view = true,
    };
    return shape;
}

const Dataset& partial_seconds::dataset() {
    static const Dataset shape{
        .name = "partial_seconds",
        .keys = {"source"},
        .measures = {{"seconds"}},
        .drop_order = {{"source"}},
    };
    return shape;
}

const Dataset& silent_groups::dataset() {
    static const Dataset shape{
        .name = "silent_groups",
        .keys = {"group"},
        .measures = {{"seconds"}},
        .drop_order = {{"group"}},
    };
    return shape;
}

const Dataset& interfaces::dataset() {
    static const Dataset shape{
        .name = "interfaces",
        .keys = {"interface"},
        .measures = {{"sent_bytes"},
                     {"received_bytes"},
                     {"sent_packets"},
                     {"received_packets"},
                     {"dropped_bytes"},
                     {"missed_packets"}},
        .drop_order = {{"interface"}},
        .has_view = true,
    };
    return shape;
}

}  // namespace inquest
