#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace inquest {

// 16 hexadecimal digits from the kernel, so that copies of one process draw different ones.
std::string random_id();

// FNV-1a. Unlike std::hash it is the same in every build, so it may be stored.
std::uint64_t stable_hash(std::string_view text);

}  // namespace inquest
