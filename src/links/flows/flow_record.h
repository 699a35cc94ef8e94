#pragma once

#include <cstdint>

#include "base/address.h"
#include "core/backfill.h"

namespace inquest::flows {

enum class Format : std::uint8_t { sflow, netflow5, netflow9, ipfix };

// Where an exporter looked at the packets: on their way in, or on their way out.
enum class Observed : std::uint8_t { unknown, in, out };

// Packets of one flow as the exporter counted them: not yet multiplied by its sampling rate.
struct FlowRecord {
    Format format = Format::sflow;
    Observed observed = Observed::unknown;
    std::uint8_t protocol = 0;
    Address source;
    Address destination;
    std::uint16_t source_port = 0;
    std::uint16_t destination_port = 0;
    std::uint32_t input = 0;  // This and `output` are ifIndex, or 0.
    std::uint32_t output = 0;
    std::uint32_t rate = 0;   // One packet in so many was sampled. 0 if the exporter has not said.
    std::uint64_t bytes = 0;  // IP bytes.
    std::uint64_t packets = 0;
    Interval time;  // By the collector's clock.

    std::uint64_t stated_start = 0;  // As the exporter wrote it, in whatever unit. 0 if it did not.
    bool counts_are_totals = false;  // Since the flow's start, and not since its last report.
};

}  // namespace inquest::flows
