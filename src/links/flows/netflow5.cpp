#include "links/flows/netflow5.h"

#include "links/flows/export_clock.h"
#include "links/flows/wire_reader.h"

namespace inquest::flows {

void decode_netflow5(std::string_view datagram, std::int64_t arrived_ns, std::vector<FlowRecord>& records) {
    WireReader reader(datagram);
    reader.u16();  // The version.
    const auto count = reader.u16();
    const auto uptime_ms = reader.u32();
    reader.take(14);                                   // The time, the sequence number and the engine.
    const std::uint32_t rate = reader.u16() & 0x3fff;  // The top bits are the way of sampling.
    const ExportClock clock{.arrived_ns = arrived_ns};
    for (unsigned i = 0; i < count; ++i) {
        FlowRecord record{.format = Format::netflow5, .rate = rate};
        record.source = reader.address(4);
        record.destination = reader.address(4);
        reader.take(4);  // The next hop.
        record.input = reader.u16();
        record.output = reader.u16();
        record.packets = reader.u32();
        record.bytes = reader.u32();
        const auto first = reader.u32();
        const auto last = reader.u32();
        record.time = clock.interval(ExportClock::elapsed_ms(last, uptime_ms), ExportClock::elapsed_ms(first, last));
        record.stated_start = first;
        record.source_port = reader.u16();
        record.destination_port = reader.u16();
        reader.take(2);  // Padding and TCP's flags.
        record.protocol = reader.u8();
        reader.take(9);  // The type of service, the AS numbers, the masks and padding.
        records.push_back(record);
    }
}

}  // namespace inquest::flows
