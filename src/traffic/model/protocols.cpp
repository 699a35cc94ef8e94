#include "traffic/model/protocols.h"

#include <netinet/in.h>

#include "core/dataset.h"

namespace inquest::traffic {

std::string protocol_name(int number) {
    switch (number) {
        case IPPROTO_TCP: return "tcp";
        case IPPROTO_UDP: return "udp";
        case IPPROTO_ICMP: return "icmp";
        case IPPROTO_ICMPV6: return "icmpv6";
        case IPPROTO_IGMP: return "igmp";
        case IPPROTO_GRE: return "gre";
        case IPPROTO_ESP: return "esp";
        case IPPROTO_SCTP: return "sctp";
        case 0: return std::string(kOverflow);
        default: return std::to_string(number);
    }
}

}  // namespace inquest::traffic
