// The names that history has, for suggestions while somebody types.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "core/query_kind.h"

namespace inquest {

struct Name {
    std::string kind;  // The field that it is in, or "finding".
    std::string text;
    std::string about;  // Other words that find it.

    auto operator<=>(const Name&) const = default;
};

// A month is too slow to read for each letter, so the names of each day, and of today's hours, are kept for a while.
class NameIndex {
public:
    using Names = std::shared_ptr<const std::vector<Name>>;

    // Whole days and hours, in order, that cover the query's range.
    std::vector<std::pair<TimeRange, Names>> names_in(const QueryInput& input);

private:
    struct Entry {
        Names names;
        Seconds read_at = 0;
    };

    std::mutex mutex_;
    std::map<std::tuple<std::string, Seconds, Seconds>, Entry> entries_;  // By whose view they are, and by range.
    std::size_t name_count_ = 0;
};

}  // namespace inquest
