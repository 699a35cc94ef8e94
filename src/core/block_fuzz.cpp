#include "core/block.h"

#include <cstdlib>

#include "base/error.h"
#include "io/nfs/datasets.h"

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
    Rows some(nfs::dataset(), {"host", "op"});
    accepts([&] { merge_block(some, bytes, "a", std::array{Filter{"user", {"", "a"}}}); });

    Rows rows(nfs::dataset());
    if (accepts([&] { merge_block(rows, bytes); })) {
        Rows again(nfs::dataset());
        merge_block(again, encode_block(capped(rows, 4)));
        if (again.total(nfs::ops) != rows.total(nfs::ops)) {
            std::abort();
        }
    }
    return 0;
}
