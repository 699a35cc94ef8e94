#include <algorithm>

#include "base/bytes.h"
#include "core/block.h"
#include "format/batch/batch.h"
#include "format/batch/format.h"

namespace inquest {
namespace {

// A batch crosses the very link that may be full, and one that times out is sent again whole.
constexpr std::size_t kUsualBatchBytes = 1'000'000;
constexpr std::size_t kMaxFrameBytes = 6'000'000;
constexpr int kBatchCompression = 3;

static_assert(kUsualBatchBytes + kMaxFrameBytes < kMaxBatchBytes);

std::string encode_piece(const Piece& piece, std::size_t max_rows) {
    const auto& frame = piece.frame;
    std::string out;
    put_text(out, piece.numbers.encode());
    put_number(out, piece.is_complete ? 1 : 0);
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

std::string encode_piece_to_fit(const Piece& piece) {
    auto encoded = encode_piece(piece, SIZE_MAX);
    for (std::size_t max_rows = 4096; encoded.size() > kMaxFrameBytes && max_rows >= 16; max_rows /= 2) {
        encoded = encode_piece(piece, max_rows);
    }
    return encoded;
}

}  // namespace

std::string encode_batch(const Batch& batch) {
    const auto& delivery = batch.delivery;
    std::string content;
    for (const auto& text :
         {batch.host, batch.sender, batch.status.encode(), delivery.origin.host, delivery.origin.run}) {
        put_text(content, text);
    }
    put_number(content, delivery.known);
    put_number(content, delivery.offered);
    const bool tells_past = !delivery.past.given_name.empty() || !delivery.past.store_id.empty();
    if (tells_past) {
        put_text(content, delivery.past.given_name);
        put_text(content, delivery.past.store_id);
    }
    const auto most = std::min(delivery.pieces.size(), kMaxBatchFrames);
    for (std::size_t i = 0; i < most && content.size() < kUsualBatchBytes; ++i) {
        put_text(content, encode_piece_to_fit(delivery.pieces[i]));
    }
    std::string out(kBatchMagic);
    put_number(out, kProtocolFormat);
    put_number(out, (delivery.is_live ? is_live_run : 0) | (most > 0 ? has_pieces : 0) | (tells_past ? has_past : 0));
    return out + compress(content, kBatchCompression);
}

std::string Receipt::encode() const {
    std::string out(kReceiptMagic);
    put_number(out, state ? kProtocolFormat : 1);
    put_number(out, received_ns);
    put_number(out, answered_ns);
    if (state) {
        put_number(out, static_cast<std::uint64_t>(state->verdict));
        put_text(out, state->store);
        put_text(out, state->host);
        put_text(out, state->cursor.encode());
    }
    return out;
}

}  // namespace inquest
