// The encoding of one dataset's rows for one interval, in the SQLite store and in the hub's protocol.
// docs/reference/formats.md describes it.
#pragma once

#include "core/frame.h"

namespace inquest {

// What a compressed block may unpack to.
constexpr std::size_t kMaxBlockBytes = 64'000'000;

// `rows` has all its dataset's keys.
std::string encode_block(const Rows& rows);

// As Rows::merge, reading only the columns that it needs. A damaged block is bad input.
// Keys and measures that an older release did not write are unknown and 0; those of a newer one are passed over.
void merge_block(Rows& target, std::string_view block, std::string_view host = {},
                 std::span<const Filter> filters = {});

// Without reading the rows.
std::size_t block_row_count(std::string_view block);

// A frame's coverage: source, range and problem.
std::string encode_coverage(const std::vector<Coverage>& coverage);
std::vector<Coverage> decode_coverage(std::string_view bytes);

}  // namespace inquest
