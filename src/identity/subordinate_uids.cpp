#include "identity/subordinate_uids.h"

#include "base/text.h"

namespace inquest {

SubordinateUids::SubordinateUids(std::string_view text) {
    for (const auto line : split(text, '\n')) {
        const auto fields = split(trim(line), ':');
        if (fields.size() != 3 || fields[0].empty() || fields[0].starts_with('#')) {
            continue;
        }
        const auto first = parse_number<std::uint64_t>(fields[1]);
        const auto count = parse_number<std::uint64_t>(fields[2]);
        if (first && count) {
            ranges_.push_back({printable(fields[0]), *first, *count});
        }
    }
}

std::string SubordinateUids::owner_of(std::uint32_t uid) const {
    std::string owner;
    for (const auto& range : ranges_) {
        if (uid >= range.first && uid - range.first < range.count) {
            if (!owner.empty() && owner != range.owner) {
                return "";
            }
            owner = range.owner;
        }
    }
    return owner;
}

}  // namespace inquest
