#include "io/model/promises.h"

#include "io/model/shapes.h"

namespace inquest {

bool is_promised_for(const Match& match, std::optional<std::uint64_t> max_size, const Rows& rows, std::size_t row) {
    if (!match.accepts([&](const std::string& field) { return rows.key(row, field); })) {
        return false;
    }
    if (!max_size) {
        return true;
    }
    // A row's requests are larger than half of its size. If that does not decide, their mean does.
    constexpr std::uint64_t kSmallestSize = 4096;
    const auto size = parse_number<std::uint64_t>(rows.key(row, "size"));
    if (size && (*size <= *max_size || (*size > kSmallestSize && *size / 2 >= *max_size))) {
        return *size <= *max_size;
    }
    return rows.value(row, io::bytes) <= *max_size * rows.value(row, io::ops);
}

}  // namespace inquest
