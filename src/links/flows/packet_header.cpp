#include "links/flows/packet_header.h"

#include <linux/if_ether.h>
#include <netinet/in.h>

#include <algorithm>

#include "links/flows/wire_reader.h"

namespace inquest::flows {
namespace {

// A sample ends wherever the switch cut it, which is no damage. What lies past its end reads as 0.
std::uint64_t number_at(std::string_view header, std::size_t offset, std::size_t size) {
    return offset + size <= header.size() ? big_endian(header.substr(offset, size)) : 0;
}

// Each returns where the transport's header begins, which is past the end in a later fragment.
std::size_t read_ipv4(std::string_view header, FlowRecord& record) {
    record.bytes = number_at(header, 2, 2);
    record.protocol = number_at(header, 9, 1);
    record.source = Address::from_bytes(&header[12], 4);
    record.destination = Address::from_bytes(&header[16], 4);
    return (number_at(header, 6, 2) & 0x1fff) != 0 ? header.size() : 4 * (number_at(header, 0, 1) & 0xf);
}

std::size_t read_ipv6(std::string_view header, FlowRecord& record) {
    std::size_t offset = 40;
    const auto payload = number_at(header, 4, 2);
    record.bytes = payload == 0 ? 0 : offset + payload;
    record.protocol = number_at(header, 6, 1);
    record.source = Address::from_bytes(&header[8], 16);
    record.destination = Address::from_bytes(&header[24], 16);
    while (offset + 8 <= header.size()) {
        const auto kind = record.protocol;
        if (kind != IPPROTO_HOPOPTS && kind != IPPROTO_ROUTING && kind != IPPROTO_DSTOPTS && kind != IPPROTO_FRAGMENT) {
            break;
        }
        record.protocol = number_at(header, offset, 1);
        if (kind == IPPROTO_FRAGMENT && number_at(header, offset + 2, 2) >> 3 != 0) {
            return header.size();
        }
        offset += kind == IPPROTO_FRAGMENT ? 8 : 8 * (number_at(header, offset + 1, 1) + 1);
    }
    return offset;
}

}  // namespace

bool has_ports(std::uint8_t protocol) {
    return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP;
}

bool read_ip_header(std::string_view header, std::uint64_t length, FlowRecord& record) {
    const auto version = number_at(header, 0, 1) >> 4;
    if (!(version == 4 && header.size() >= 20) && !(version == 6 && header.size() >= 40)) {
        return false;
    }
    const auto transport = version == 4 ? read_ipv4(header, record) : read_ipv6(header, record);
    // A packet that offload has yet to cut up may state no length.
    record.bytes = record.bytes == 0 ? length : record.bytes;
    record.packets = 1;
    if (has_ports(record.protocol)) {
        record.source_port = number_at(header, transport, 2);
        record.destination_port = number_at(header, transport + 2, 2);
    }
    return true;
}

bool read_ethernet_header(std::string_view header, std::uint64_t length, FlowRecord& record) {
    std::size_t offset = ETH_HLEN;
    auto type = number_at(header, offset - 2, 2);
    for (; type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1; offset += 4) {
        type = number_at(header, offset + 2, 2);
    }
    if (type == ETH_P_MPLS_UC || type == ETH_P_MPLS_MC) {
        for (bool last = false; !last && offset < header.size(); offset += 4) {
            last = (number_at(header, offset + 2, 1) & 1) != 0;
        }
    } else if (type != ETH_P_IP && type != ETH_P_IPV6) {
        return false;
    }
    return offset < header.size() &&
           read_ip_header(header.substr(offset), length - std::min<std::uint64_t>(length, offset), record);
}

}  // namespace inquest::flows
