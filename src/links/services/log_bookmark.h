#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/handle.h"

namespace inquest {

// How far a log was read, told by its content, so that the place can be found in a copy.
class LogBookmark {
public:
    LogBookmark() = default;
    LogBookmark(const Fd& log, off_t offset);

    off_t offset() const { return offset_; }
    bool is_inside_a_line() const { return !last_.empty() && !last_.ends_with('\n') && !last_.ends_with('\r'); }

    // Reads on from the offset. Empty at the end.
    std::string read_on(const Fd& log);

    // Whether the log still has the same bytes before the offset.
    bool holds_in(const Fd& log) const;

    // The place's offset in a log that may have lost or gained lines before it.
    std::optional<off_t> find_in(const Fd& log) const;

    // Whether the log begins like the one that was read, as far as both go.
    bool begins_like(const Fd& log) const;

private:
    off_t offset_ = 0;
    std::string first_;
    std::string last_;  // Those before the offset.
};

}  // namespace inquest
