#include <cstdlib>

#include "base/bytes.h"
#include "protocol/batch.h"
#include "protocol/format.h"

namespace {

using namespace inquest;

void try_to(auto decode) {
    try {
        decode();
    } catch (const Error& error) {
        if (!error.is_bad_input()) {
            std::abort();
        }
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    try_to([&] { decode_batch(bytes); });
    try_to([&] { Receipt::decode(bytes); });
    // No mutation survives zstd's checksum, so the input also stands for a batch's unpacked content.
    try_to([&] {
        const auto batch = decode_batch(std::string(kBatchMagic) + '\1' + compress(bytes));
        encode_batches(batch.origin, batch.status, batch.frames);
    });
    return 0;
}
