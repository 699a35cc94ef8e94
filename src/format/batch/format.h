#pragma once

#include <cstdint>
#include <string_view>

namespace inquest {

constexpr std::string_view kBatchMagic = "INQB";
constexpr std::string_view kReceiptMagic = "INQR";

// Raise it only for a change that an older hub would misread. New datasets, keys, measures and status fields need none.
constexpr std::uint64_t kProtocolFormat = 2;

enum BatchFlag : std::uint64_t { is_live_run = 1, has_pieces = 2, has_past = 4 };

}  // namespace inquest
