#include <cstdint>

#include "base/error.h"
#include "format/prometheus/exposition.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    for (const auto format : {ExpositionFormat::text, ExpositionFormat::open_metrics}) {
        try {
            const auto page = parse_exposition({reinterpret_cast<const char*>(data), size}, format);
            for (const auto& name : page.sample_names()) {
                if (page.latest(name).empty()) {
                    __builtin_trap();
                }
            }
        } catch (const Error& error) {
            if (!error.is_bad_input()) {
                throw;
            }
        }
    }
    return 0;
}
