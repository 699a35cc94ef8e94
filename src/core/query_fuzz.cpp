// A question's parameters, one NAME=VALUE a line. What a command accepts must mean the same to its hub.
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "core/query.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    constexpr Seconds kNow = 1'798'190'040;
    Parameters parameters;
    for (const auto line : split({reinterpret_cast<const char*>(data), size}, '\n')) {
        const auto equals = line.find('=');
        parameters.emplace_back(line.substr(0, equals), line.substr(equals + 1));
    }
    try {
        const auto query = parse_query("who", parameters, kNow);
        if (query.every > 0 &&
            !query.utc_offsets.step_around(query.range.since, query.every).contains(query.range.since)) {
            std::abort();
        }
        for (const auto& condition : query.where) {
            condition.accepts(query.subject);
        }
        const auto sent = to_parameters(query);
        if (to_parameters(parse_query("who", sent, kNow + kHour)) != sent) {
            std::abort();
        }
    } catch (const Error& error) {
        if (!error.is_bad_input()) {
            std::abort();
        }
    }
    return 0;
}
