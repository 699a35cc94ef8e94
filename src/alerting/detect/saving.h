// The pieces of a saved baseline that base/bytes.h lacks.
#pragma once

#include <bit>

#include "base/bytes.h"

namespace inquest {

inline void put_real(std::string& out, double value) {
    put_number(out, std::bit_cast<std::uint64_t>(value));
}

inline double read_real(ByteReader& in) {
    return std::bit_cast<double>(in.number());
}

inline void put_short_real(std::string& out, float value) {
    put_number(out, std::bit_cast<std::uint32_t>(value));
}

inline float read_short_real(ByteReader& in) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(in.number()));
}

}  // namespace inquest
