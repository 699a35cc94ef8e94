#include "store/retention/age_clock.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    try {
        ByteReader in({reinterpret_cast<const char*>(data), size});
        auto clock = AgeClock::decode(in);
        clock.advance({});
        clock.time_ago(kDay);
    } catch (const Error&) {
        return 0;
    }
    return 0;
}
