#include <cstdint>

#include "links/usage/usage_hour.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string bytes(data, data + size);
    if (const auto hour = inquest::usage::Hour::of({.parts = {bytes}})) {
        if (!inquest::usage::Hour::of(hour->summary({}))) {
            __builtin_trap();
        }
    }
    return 0;
}
