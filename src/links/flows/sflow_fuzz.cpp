#include <cstdint>

#include "base/error.h"
#include "links/flows/sflow.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    std::vector<flows::FlowRecord> records;
    try {
        flows::decode_sflow({reinterpret_cast<const char*>(data), size}, 0, records);
    } catch (const Error& error) {
        if (!error.is_bad_input()) {
            throw;
        }
    }
    return 0;
}
