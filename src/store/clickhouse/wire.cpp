#include "store/clickhouse/wire.h"

#include <array>
#include <bit>
#include <cstring>

#include <fmt/core.h>

#include "base/bytes.h"

namespace inquest::clickhouse {
namespace {

static_assert(std::endian::native == std::endian::little);

void put_fixed(std::string& out, std::uint64_t number) {
    const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
    out.append(bytes.data(), bytes.size());
}

}  // namespace

std::string literal(std::string_view text) {
    std::string out = "'";
    for (const char letter : text) {
        if (letter < ' ' || letter > '~' || letter == '\'' || letter == '\\') {
            out += fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
        } else {
            out += letter;
        }
    }
    return out + "'";
}

std::string literals(const std::vector<std::string>& texts) {
    std::string out;
    for (const auto& text : texts) {
        out += (out.empty() ? "" : ", ") + literal(text);
    }
    return "(" + out + ")";
}

Column::Column(std::string name, std::string type) : name_(std::move(name)), type_(std::move(type)) {}

void Column::add(std::string_view text) {
    put_text(values_, text);
    ++value_count_;
}

void Column::add(std::uint64_t number) {
    put_fixed(values_, number);
    ++value_count_;
}

void Column::end_array() {
    put_fixed(ends_, value_count_);
    ++array_count_;
}

void Column::end_outer_array() {
    put_fixed(outer_ends_, array_count_);
}

void Column::write(std::string& out) const {
    put_text(out, name_);
    put_text(out, type_);
    out.append(outer_ends_).append(ends_).append(values_);
}

std::string native_block(const std::vector<Column>& columns, std::size_t rows) {
    constexpr std::size_t kHeadingBytes = 64;
    std::size_t bytes = 0;
    for (const auto& column : columns) {
        bytes += kHeadingBytes + column.bytes();
    }
    std::string out;
    out.reserve(bytes);
    put_number(out, columns.size());
    put_number(out, rows);
    for (const auto& column : columns) {
        column.write(out);
    }
    return out;
}

std::string_view Answer::take(std::size_t size) {
    if (size > bytes_.size() - next_) {
        throw Error("ClickHouse's answer is cut short, or is not ClickHouse's");
    }
    next_ += size;
    return std::string_view(bytes_).substr(next_ - size, size);
}

std::uint64_t Answer::count() {
    std::uint64_t value = 0;
    const auto bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
}

std::size_t Answer::array_size() {
    std::size_t size = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const auto byte = static_cast<unsigned char>(take(1).front());
        size |= static_cast<std::size_t>(byte & 0x7f) << shift;
        if (byte < 0x80) {
            break;
        }
    }
    return size;
}

}  // namespace inquest::clickhouse
