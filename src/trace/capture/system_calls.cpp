#include "trace/capture/system_calls.h"

#include <sys/syscall.h>

#include <fmt/core.h>

#include "trace/capture/trace_abi.h"

namespace inquest::trace {

std::string system_call_name(std::uint64_t number) {
    struct Named {
        std::uint64_t number;
        const char* name;
    };
    static constexpr Named kSystemCalls[] = {
#include "system_calls.inc"
#include "system_calls_32.inc"
    };
    for (const Named& call : kSystemCalls) {
        if (call.number == number) {
            return fmt::format("{}()", call.name);
        }
    }
    return fmt::format("system_call_{}{}()", number % TRACE_32_BIT_CALL,
                       number >= TRACE_32_BIT_CALL ? "_of_32_bits" : "");
}

}  // namespace inquest::trace
