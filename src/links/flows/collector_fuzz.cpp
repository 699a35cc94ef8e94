// The input is datagrams of any format, each after two bytes that give its length.
#include <algorithm>
#include <cstdint>

#include "links/flows/collector.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    constexpr Seconds kNow = 1'800'000'000;
    const auto sender = Prefix::parse("192.0.2.1");
    flows::Collector collector({.switches = {{.name = "edge", .flows_from = {sender}}}}, 8);
    for (flows::WireReader reader({reinterpret_cast<const char*>(data), size}); reader.left() >= 2;) {
        const std::size_t length = reader.u16();
        // A copy, so that reading past its end is noticed.
        const std::string bytes(reader.take(std::min(length, reader.left())));
        collector.take({sender.address, 1, kNow * kNsPerSecond, bytes});
    }
    collector.checks();
    // Writing each second of a long flow takes far longer than decoding it, so few inputs go that far.
    if (std::hash<std::string_view>()({reinterpret_cast<const char*>(data), size}) % 16 != 0) {
        return 0;
    }
    Tick tick;
    collector.move_to(tick, kNow, true);
    if (!tick.frames.empty() && (tick.frames.begin()->first < kNow - 4 * kHour || tick.frames.rbegin()->first > kNow)) {
        __builtin_trap();
    }
    return 0;
}
