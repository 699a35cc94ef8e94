// The templates of NetFlow v9 (RFC 3954) and IPFIX (RFC 7011), and the fields of the records that they describe.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <vector>

#include "links/flows/export_clock.h"
#include "links/flows/flow_record.h"
#include "links/flows/wire_reader.h"

namespace inquest::flows {

// The information elements that are of use here.
enum class Field : std::uint8_t {
    unused,
    source4,
    source6,
    destination4,
    destination6,
    frame_section,
    ip_section,
    // The rest are numbers.
    bytes,
    packets,
    out_bytes,
    out_packets,
    total_bytes,
    total_packets,
    initiator_bytes,
    initiator_packets,
    reverse_bytes,
    reverse_packets,
    frame_bytes,
    frame_size,
    protocol,
    ip_version,
    source_port,
    destination_port,
    input,
    output,
    direction,
    forwarding_status,
    start_uptime,
    end_uptime,
    start_seconds,
    end_seconds,
    start_ms,
    end_ms,
    start_ntp,
    end_ntp,
    start_age_us,
    end_age_us,
    event_ms,
    duration_ms,
    boot_ms,
    sampler,
    rate,
    packet_interval,
    packet_space,
    sample_size,
    population,
    probability,
    count
};

struct RecordTemplate {
    struct Part {
        Field field;
        std::uint16_t size;

        bool operator==(const Part&) const = default;
    };

    std::uint16_t id = 0;
    bool is_options = false;
    std::size_t least_size = 0;
    std::vector<Part> parts;

    bool operator==(const RecordTemplate&) const = default;
};

// The templates of one set. Damage is bad input.
std::vector<RecordTemplate> read_templates(std::string_view set, Format format, bool is_options);

// One record. It points into the datagram.
class RecordFields {
public:
    // Damage is bad input.
    void read(WireReader& set, const RecordTemplate& layout);

    bool has(Field field) const { return present_[static_cast<std::size_t>(field)]; }
    std::uint64_t number(Field field) const { return big_endian(bytes(field)); }

    // One packet in how many, if the record itself says so. Else 0.
    std::uint32_t rate() const;

    // Adds the flow, and its answers if it has both directions. A record of anything but IP packets adds nothing.
    void add_flows(FlowRecord record, const ExportClock& clock, std::vector<FlowRecord>& records) const;

private:
    static constexpr auto kCount = static_cast<std::size_t>(Field::count);

    std::string_view bytes(Field field) const { return has(field) ? values_[static_cast<std::size_t>(field)] : ""; }
    std::uint64_t first_of(std::initializer_list<Field> fields) const;
    bool read_addresses(FlowRecord& record) const;
    void read_counts(FlowRecord& record) const;
    Interval time(const ExportClock& clock) const;

    std::bitset<kCount> present_;
    std::array<std::string_view, kCount> values_;
};

}  // namespace inquest::flows
