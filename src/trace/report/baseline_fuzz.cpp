#include "base/error.h"
#include "trace/report/files.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        inquest::trace::parse_baseline({reinterpret_cast<const char*>(data), size}, "summary.json");
    } catch (const inquest::Error&) {
        return 0;
    }
    return 0;
}
