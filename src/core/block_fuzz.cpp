#include "core/block.h"

#include <cstdlib>

#include "base/error.h"
#include "core/sample_dataset_test.h"

namespace {

using namespace inquest;

// False if the input is refused as bad. Any other failure ends the run.
bool accepts(auto decode) {
    try {
        decode();
        return true;
    } catch (const Error& error) {
        if (!error.is_bad_input()) {
            std::abort();
        }
        return false;
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    accepts([&] { decode_coverage(bytes); });
    Rows some(sample_dataset(), {"host", "op"});
    accepts([&] { merge_block(some, bytes, "a", std::array{Filter{"user", {"", "a"}}}); });

    Rows rows(sample_dataset());
    if (accepts([&] { merge_block(rows, bytes); })) {
        Rows again(sample_dataset());
        merge_block(again, encode_block(capped(rows, 4)));
        if (again.total(0) != rows.total(0)) {
            std::abort();
        }
    }
    return 0;
}
