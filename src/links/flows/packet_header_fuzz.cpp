#include <cstdint>

#include "links/flows/packet_header.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest::flows;
    const std::string_view header(reinterpret_cast<const char*>(data), size);
    FlowRecord record;
    read_ethernet_header(header, size, record);
    read_ip_header(header, size, record);
    return 0;
}
