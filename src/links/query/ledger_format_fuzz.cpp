#include "links/query/ledger_format.h"

#include <cstdlib>

#include "base/bytes.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    const std::string bytes(reinterpret_cast<const char*>(data), size);
    LedgerHead::of({.parts = {bytes}});
    auto summary = summary_of({}, 1, {}, {.range = {0, 1}}, Detail::of_owners());
    summary.parts[Summary::brief] = compress(bytes);
    try {
        const auto joined = joined_from(summary);
        if (reduced(joined.entries, Detail::of_owners()).total(ledger::bytes) != joined.entries.total(ledger::bytes)) {
            std::abort();
        }
    } catch (const Error& error) {
        if (!error.is_bad_input()) {
            std::abort();
        }
    }
    return 0;
}
