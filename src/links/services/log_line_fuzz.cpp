#include <cstdint>

#include "base/error.h"
#include "links/services/log_line.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    constexpr std::int64_t kNowNs = 1'800'000'000 * kNsPerSecond;
    const ServiceLogConfig config{
        .site_field = "peer.site", .time_field = "time", .start_field = "start", .duration_field = "took"};
    const std::string_view line(reinterpret_cast<const char*>(data), size);
    is_whole_record(line);
    try {
        const auto transfer = parse_transfer(line, config, kNowNs);
        if (transfer && (transfer->interval.length_ns() < 0 || transfer->interval.until_ns > kNowNs ||
                         transfer->interval.share(transfer->bytes, transfer->interval.seconds()) != transfer->bytes)) {
            __builtin_trap();
        }
    } catch (const Error& error) {
        if (!error.is_bad_input()) {
            throw;
        }
    }
    return 0;
}
