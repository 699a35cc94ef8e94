#include <algorithm>

#include "base/bytes.h"
#include "model/block.h"
#include "protocol/batch.h"
#include "protocol/format.h"

namespace inquest {
namespace {

// A batch crosses the very link that may be full, and one that times out is sent again whole.
constexpr std::size_t kUsualBatchBytes = 1'000'000;
constexpr std::size_t kMaxFrameBytes = 6'000'000;
constexpr int kBatchCompression = 3;

static_assert(kUsualBatchBytes + kMaxFrameBytes < kMaxBatchBytes);

std::string encode_frame(const NumberedFrame& numbered, std::size_t max_rows) {
    const auto& frame = numbered.frame;
    std::string out;
    put_number(out, numbered.number);
    put_number(out, frame.start);
    put_number(out, frame.span);
    put_text(out, encode_coverage(frame.coverage));
    for (const auto& rows : frame.data) {
        if (!rows.empty()) {
            put_text(out, rows.dataset().name);
            put_text(out, rows.size() > max_rows ? encode_block(capped(rows, max_rows)) : encode_block(rows));
        }
    }
    return out;
}

std::string encode_frame_to_fit(const NumberedFrame& numbered) {
    auto encoded = encode_frame(numbered, SIZE_MAX);
    for (std::size_t max_rows = 4096; encoded.size() > kMaxFrameBytes && max_rows >= 16; max_rows /= 2) {
        encoded = encode_frame(numbered, max_rows);
    }
    return encoded;
}

std::string with_format(std::string_view magic) {
    std::string out(magic);
    put_number(out, kProtocolFormat);
    return out;
}

}  // namespace

std::vector<std::string> encode_batches(const Origin& origin, const AgentStatus& status,
                                        std::span<const NumberedFrame> frames) {
    std::vector<std::string> batches;
    do {
        std::string content;
        put_text(content, origin.host);
        put_text(content, origin.store_id);
        put_text(content, status.encode());
        for (std::size_t count = 0; !frames.empty() && count < kMaxBatchFrames && content.size() < kUsualBatchBytes;
             ++count) {
            put_text(content, encode_frame_to_fit(frames.front()));
            frames = frames.subspan(1);
        }
        batches.push_back(with_format(kBatchMagic) + compress(content, kBatchCompression));
    } while (!frames.empty());
    return batches;
}

std::string Receipt::encode() const {
    auto out = with_format(kReceiptMagic);
    put_number(out, received_ns);
    put_number(out, answered_ns);
    return out;
}

}  // namespace inquest
