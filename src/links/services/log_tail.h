#pragma once

#include <sys/types.h>

#include <functional>
#include <list>
#include <string>

#include "links/services/log_bookmark.h"

namespace inquest {

// Follows a log by its path, through rotation by renaming and by truncation. A copy that takes the log's place is
// read from where the log was left.
class LogTail {
public:
    // Where a line begins. Its number is 0 unless the file was read from its start.
    struct Position {
        off_t offset = 0;
        std::size_t number = 0;
        bool is_inherited = false;   // The line was there when its file took the log's place.
        bool may_be_copied = false;  // And that file was about as large as the log, which is gone.
    };
    using TakeLine = std::function<void(std::string_view, Position)>;

    static constexpr std::size_t kMaxLineBytes = 256 * 1024;

    struct Outcome {
        std::size_t overlong_lines = 0;
        bool truncated = false;
        bool passed_over = false;  // A log that took another's place by follow() had lines already.
        bool is_unsure = false;    // A copy has taken the log's place, and what is new in it is not known.
        bool behind = false;       // More is waiting than one call reads.
    };

    // The first call passes over all but the last `look_back_bytes` of what the log holds by then.
    explicit LogTail(std::string path, off_t look_back_bytes = 0)
        : path_(std::move(path)), look_back_bytes_(look_back_bytes) {}

    // The next call begins at the end of this log, unless it is one that is being read. Those count as renamed.
    void follow(std::string path);

    // Hands over each new whole line that is not empty. Throws if there is no log to read.
    Outcome read(const TakeLine& take);

private:
    struct File {
        Fd fd;
        dev_t device = 0;
        ino_t inode = 0;
        LogBookmark bookmark;
        std::optional<std::int64_t> unplaced_since_ns;  // Until it is known how much of it was read elsewhere.
        off_t inherited_bytes = 0;
        bool may_be_copy = false;
        std::string partial;
        Position position{.number = 1};
        bool skipping = false;  // To the end of a line.
        std::int64_t active_at_ns = 0;
    };

    void open_if_new(bool first, Outcome& outcome);
    void place(File& file, Outcome& outcome);
    off_t size_of_vanished_log(const Outcome& outcome) const;
    void remember(const File& file);
    static void read_file_on(File& file, const TakeLine& take, Outcome& outcome);
    static void move_to(File& file, off_t offset);
    static void split_lines(File& file, std::string_view bytes, const TakeLine& take, Outcome& outcome);

    std::string path_;
    off_t look_back_bytes_;
    bool tried_ = false;
    bool has_moved_ = false;

    // The newest is last. The others were renamed, but their writer may not have noticed yet.
    std::list<File> files_;
    std::list<LogBookmark> earlier_;  // Of those that were closed or truncated. The newest is first.
};

}  // namespace inquest
