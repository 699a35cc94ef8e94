#include "links/model/datasets.h"

namespace inquest {

const Dataset& switches::dataset() {
    static const Dataset shape{
        .name = "switches",
        .keys = {"switch", "interface", "direction"},
        .measures = {{"bytes"},
                     {"packets"},
                     {"bytes_without_packets"},
                     {"discards"},
                     {"seconds"},
                     {"edge_bytes", Measure::Merge::max},
                     {"bits_per_second", Measure::Merge::max},
                     {"if_index", Measure::Merge::max},
                     {"peak_bytes", Measure::Merge::max}},
        .max_rows = 65536,
        .drop_order = {{"switch", "interface"}},
    };
    return shape;
}

std::string switches::source(std::string_view switch_name, std::string_view interface_name) {
    return "switch:" + std::string(switch_name) + "/" + std::string(interface_name);
}

const Dataset& flows::dataset() {
    static const Dataset shape{
        .name = "flows",
        .keys = {"switch", "format", "observed", "rate", "input", "output", "source_site", "destination_site", "source",
                 "destination", "protocol", "port"},
        .measures = {{"bytes"}, {"packets"}, {"square_bytes"}},
        .max_rows = 16384,
        .drop_order = {{"protocol", "port"},
                       {"source", "destination"},
                       {"format", "observed", "rate", "input", "output", "source_site", "destination_site"}},
        .fair_to = "output",
    };
    return shape;
}

const Dataset& sampling_rates::dataset() {
    static const Dataset shape{
        .name = "sampling_rates",
        .keys = {"switch", "format", "rate"},
        .measures = {{"announcements"}},
        .drop_order = {{"switch", "rate"}},
    };
    return shape;
}

const Dataset& services::dataset() {
    static const Dataset shape{
        .name = "services",
        .keys = {"service", "user", "site"},
        .measures = {{"bytes"}, {"estimated_bytes"}},
        .drop_order = {{"user"}, {"site"}},
        .fair_to = "service",
    };
    return shape;
}

std::string services::source(std::string_view service_name) {
    return "service:" + std::string(service_name);
}

}  // namespace inquest
