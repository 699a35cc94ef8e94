// What users type: times, units, prefixes and globs, in any encoding.
#include <cstdlib>

#include "base/address.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace {

using namespace inquest;

void require(bool holds) {
    if (!holds) {
        std::abort();
    }
}

template <class Parse>
auto unless_refused(Parse parse) -> std::optional<decltype(parse())> {
    try {
        return parse();
    } catch (const Error& error) {
        require(error.is_bad_input());
        return std::nullopt;
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    require(parse_duration_ns(text).value_or(0) >= 0);
    require(parse_bytes(text).value_or(0) <= INT64_MAX);
    require(parse_bits_per_second(text).value_or(0) >= 0);
    require(printable(printable(text)) == printable(text));
    unless_refused([&] { return decoded_text(std::string(text)); });
    require(glob_matches(text, text));
    if (const auto time = unless_refused([&] { return parse_time(text, 1'798'190'040); })) {
        require(parse_time(format_time(*time), 0) == *time);
    }
    if (const auto prefix = unless_refused([&] { return Prefix::parse(text); })) {
        require(Prefix::parse(prefix->text()) == *prefix);
    }
    return 0;
}
