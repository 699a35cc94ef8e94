#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace inquest {

// The ranges of /etc/subuid, which users lend to their rootless containers.
class SubordinateUids {
public:
    // Lines that are not OWNER:FIRST:COUNT are left out.
    explicit SubordinateUids(std::string_view text = {});

    // A name or a number, as the file has it. Empty if no range holds the uid, or if those of different owners do.
    std::string owner_of(std::uint32_t uid) const;

private:
    struct Range {
        std::string owner;
        std::uint64_t first;
        std::uint64_t count;
    };

    std::vector<Range> ranges_;
};

}  // namespace inquest
