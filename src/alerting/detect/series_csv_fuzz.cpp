#include <cstdlib>

#include "alerting/detect/series_csv.h"
#include "base/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    try {
        for (const auto& series : read_series_csv({reinterpret_cast<const char*>(data), size}).series) {
            // Throws if the evidence is not JSON.
            findings_table(find_in_series(series).findings);
        }
    } catch (const Error& error) {
        if (!error.is_bad_input()) {
            std::abort();
        }
    }
    return 0;
}
