// Varints and length-prefixed texts: the pieces of every stored and sent format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace inquest {

inline void put_number(std::string& out, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        out.push_back(static_cast<char>(value | 0x80));
    }
    out.push_back(static_cast<char>(value));
}

inline void put_text(std::string& out, std::string_view text) {
    put_number(out, text.size());
    out += text;
}

// Running past the end is bad input.
class ByteReader {
public:
    explicit ByteReader(std::string_view bytes = {}) : next_(bytes.begin()), end_(bytes.end()) {}

    std::uint64_t number() {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64 && next_ != end_; shift += 7) {
            const auto byte = static_cast<unsigned char>(*next_++);
            value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
            if (byte < 0x80) {
                return value;
            }
        }
        throw truncated();
    }

    // A number of things that each take at least a byte of what is left, so it is safe to allocate for.
    std::size_t count() {
        const auto value = number();
        if (value > left()) {
            throw truncated();
        }
        return value;
    }

    std::string_view text() {
        const auto size = count();
        next_ += size;
        return {next_ - size, next_};
    }

    std::size_t left() const { return end_ - next_; }

private:
    static Error truncated() { return bad_input("the data is truncated or damaged"); }

    std::string_view::const_iterator next_;
    std::string_view::const_iterator end_;
};

// One zstd frame, with a checksum.
std::string compress(std::string_view bytes, int level = 1);

// Damage, or content that would be larger than the limit, is bad input.
std::string decompress(std::string_view compressed, std::size_t limit_bytes);

}  // namespace inquest
