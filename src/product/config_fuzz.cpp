#include <cstdlib>

#include "base/error.h"
#include "product/modules.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        inquest::parse_config(inquest::product().sections, {reinterpret_cast<const char*>(data), size}, "f.toml");
    } catch (const inquest::Error& error) {
        if (!error.is_bad_input() || !std::string_view(error.what()).starts_with("f.toml:")) {
            std::abort();
        }
    }
    return 0;
}
