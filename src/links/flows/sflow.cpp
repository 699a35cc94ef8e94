// sflow.org's "sFlow Version 5", of July 2004.
#include "links/flows/sflow.h"

#include <algorithm>

#include "links/flows/packet_header.h"
#include "links/flows/wire_reader.h"

namespace inquest::flows {
namespace {

enum SampleType { flow_sample = 1, expanded_flow_sample = 3 };
enum SampleRecordType { sampled_header = 1, sampled_ipv4 = 3, sampled_ipv6 = 4 };
enum HeaderProtocol { header_ethernet = 1, header_ipv4 = 11, header_ipv6 = 12 };

constexpr std::uint32_t kInternalInterface = 0x3fffffff;
constexpr std::uint32_t kDiscarded = 1;

// A type in the top bits of a word and a value in the others or, in an expanded sample, a word for each.
struct Tagged {
    std::uint32_t type;
    std::uint32_t value;

    std::uint32_t interface() const { return type == 0 && value != kInternalInterface ? value : 0; }
};

Tagged read_tagged(WireReader& sample, bool expanded, unsigned value_bits) {
    const auto word = sample.u32();
    return expanded ? Tagged{word, sample.u32()} : Tagged{word >> value_bits, word & ((1U << value_bits) - 1)};
}

bool read_sampled_header(WireReader data, FlowRecord& record) {
    const auto protocol = data.u32();
    const auto frame_bytes = data.u32();
    const auto length = frame_bytes - std::min(frame_bytes, data.u32());
    const auto header = data.take(data.u32());
    if (protocol == header_ethernet) {
        return read_ethernet_header(header, length, record);
    }
    return (protocol == header_ipv4 || protocol == header_ipv6) && read_ip_header(header, length, record);
}

void read_sampled_ip(WireReader data, std::size_t address_size, FlowRecord& record) {
    record.bytes = data.u32();
    record.packets = 1;
    record.protocol = data.u32();
    record.source = data.address(address_size);
    record.destination = data.address(address_size);
    record.source_port = data.u32();
    record.destination_port = data.u32();
}

void read_flow_sample(WireReader sample, bool expanded, std::int64_t arrived_ns, std::vector<FlowRecord>& records) {
    sample.u32();  // The sequence number.
    const auto sampler = read_tagged(sample, expanded, 24).interface();
    FlowRecord record{.format = Format::sflow, .rate = sample.u32(), .time = {arrived_ns, arrived_ns}};
    sample.take(8);  // The pool and the drops.
    record.input = read_tagged(sample, expanded, 30).interface();
    const auto output = read_tagged(sample, expanded, 30);
    record.output = output.interface();
    if (sampler != 0 && (sampler == record.input || sampler == record.output)) {
        record.observed = sampler == record.input ? Observed::in : Observed::out;
    }

    // Several of a sample's records may describe its one packet. The header says most.
    bool has_header = false;
    for (auto count = sample.u32(); count > 0; --count) {
        const auto type = sample.u32();
        const WireReader data(sample.take(sample.u32()));
        if (type == sampled_header && !has_header) {
            has_header = read_sampled_header(data, record);
        } else if ((type == sampled_ipv4 || type == sampled_ipv6) && !has_header) {
            read_sampled_ip(data, type == sampled_ipv4 ? 4 : 16, record);
        }
    }
    if (record.packets > 0 && output.type != kDiscarded) {
        records.push_back(record);
    }
}

}  // namespace

void decode_sflow(std::string_view datagram, std::int64_t arrived_ns, std::vector<FlowRecord>& records) {
    WireReader reader(datagram);
    reader.u32();  // The version.
    const auto address_type = reader.u32();
    if (address_type > 2) {
        throw bad_input("the sFlow agent's address is of no known type");
    }
    reader.take(address_type == 0 ? 0 : address_type == 1 ? 4 : 16);
    reader.take(12);  // The sub-agent, the sequence number and the uptime.
    for (auto count = reader.u32(); count > 0; --count) {
        const auto type = reader.u32();
        const WireReader sample(reader.take(reader.u32()));
        if (type == flow_sample || type == expanded_flow_sample) {
            read_flow_sample(sample, type == expanded_flow_sample, arrived_ns, records);
        }
    }
}

}  // namespace inquest::flows
