#include <cstdlib>

#include "base/bytes.h"
#include "format/batch/batch.h"
#include "format/batch/format.h"
#include "product/modules.h"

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
    try_to([&] { decode_batch(bytes, product().catalog()); });
    try_to([&] { Receipt::decode(bytes); });
    // No mutation survives zstd's checksum, so the input also stands for a batch's unpacked content.
    for (const char* head : {"\1", "\2\3"}) {
        try_to([&] {
            auto batch = decode_batch(std::string(kBatchMagic) + head + compress(bytes), product().catalog());
            encode_batch(batch);
            Cursor cursor{.doubt = RangeSet(kAllTime)};
            admit(cursor, std::move(batch.delivery), [](const Frame& frame) { return StoredPart{frame}; });
        });
    }
    return 0;
}
