#include "links/services/log_tail.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "links/services/log_line.h"

namespace inquest {
namespace {

constexpr std::size_t kRememberedFiles = 8;
constexpr int kChunksPerCall = 256;
constexpr std::string_view kLineEnds = "\n\r";

// An open file that was deleted keeps its room on the disk.
constexpr std::int64_t kKeepRenamedNs = kMinute * kNsPerSecond;

constexpr std::int64_t kLongestCopyNs = kMinute * kNsPerSecond;

// A new log soon has as much as a smaller one had.
constexpr off_t kSmallestCopiedBytes = 4096;

bool has_a_name(const Fd& fd) {
    struct stat status{};
    return ::fstat(fd.get(), &status) == 0 && status.st_nlink > 0;
}

}  // namespace

// A line that began before the offset is passed over.
void LogTail::move_to(File& file, off_t offset) {
    file.bookmark = {file.fd, offset};
    file.partial.clear();
    file.position = {file.bookmark.offset(), file.bookmark.offset() == 0 ? 1U : 0U};
    file.skipping = file.bookmark.is_inside_a_line();
}

void LogTail::follow(std::string path) {
    if (path != path_) {
        path_ = std::move(path);
        tried_ = false;
        has_moved_ = true;
    }
}

void LogTail::open_if_new(bool first, Outcome& outcome) {
    struct stat status{};
    if (::stat(path_.c_str(), &status) != 0) {
        throw system_error("read " + path_);
    }
    // Opening a pipe or a device could wait, or do something.
    if (!S_ISREG(status.st_mode)) {
        throw Error(path_ + " is not a regular file");
    }
    Fd fd(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (!fd || ::fstat(fd.get(), &status) != 0) {
        throw system_error("read " + path_);
    }
    // Lines are found, and reading resumes, by single bytes.
    if (std::string mark(2, '\0'); ::pread(fd.get(), mark.data(), mark.size(), 0) > 0 && has_utf16_bom(mark)) {
        throw Error(path_ + ":1: the log is in UTF-16, and must be in UTF-8");
    }
    const auto now_ns = monotonic_ns();
    const auto known = std::find_if(files_.begin(), files_.end(), [&](const File& file) {
        return file.device == status.st_dev && file.inode == status.st_ino;
    });
    if (known != files_.end()) {
        files_.splice(files_.end(), files_, known);
        files_.back().active_at_ns = now_ns;
        return;
    }
    File file{.fd = std::move(fd), .device = status.st_dev, .inode = status.st_ino, .active_at_ns = now_ns};
    // A log that was absent or empty is new. One that was only unreadable holds what was counted, or missed, before.
    if (first) {
        move_to(file, status.st_size - look_back_bytes_);
        outcome.passed_over = has_moved_ && file.bookmark.offset() > 0;
    } else {
        file.unplaced_since_ns = now_ns;
    }
    files_.push_back(std::move(file));
}

LogTail::Outcome LogTail::read(const TakeLine& take) {
    Outcome outcome;
    std::exception_ptr failure;
    try {
        open_if_new(!tried_, outcome);
        tried_ = true;
    } catch (const Error&) {
        failure = std::current_exception();
        tried_ = tried_ || (::access(path_.c_str(), F_OK) != 0 && errno == ENOENT);
        // The log is there but cannot be read, which an earlier one that is still open must not hide.
        if (!tried_) {
            throw;
        }
    }
    for (auto& file : files_) {
        if (!file.bookmark.holds_in(file.fd)) {
            outcome.truncated = true;
            remember(file);
            move_to(file, 0);
            file.unplaced_since_ns = monotonic_ns();
        }
        // Its original must have been read to the end.
        if (file.unplaced_since_ns && !outcome.behind) {
            place(file, outcome);
        }
        if (!file.unplaced_since_ns) {
            read_file_on(file, take, outcome);
        }
    }
    files_.remove_if([&](const File& file) {
        const bool is_over = monotonic_ns() - file.active_at_ns > kKeepRenamedNs;
        if (is_over) {
            remember(file);
        }
        return is_over;
    });
    // Between the renaming and the new file, the writer still has the old one.
    if (failure && files_.empty()) {
        std::rethrow_exception(failure);
    }
    return outcome;
}

void LogTail::remember(const File& file) {
    if (file.bookmark.offset() > 0) {
        earlier_.push_front(file.bookmark);
        earlier_.resize(std::min(earlier_.size(), kRememberedFiles));
    }
}

// 0 if the log was only renamed.
off_t LogTail::size_of_vanished_log(const Outcome& outcome) const {
    off_t size = outcome.truncated && !earlier_.empty() ? earlier_.front().offset() : 0;
    for (const auto& file : files_) {
        size = has_a_name(file.fd) ? size : std::max(size, file.bookmark.offset());
    }
    return size;
}

void LogTail::place(File& file, Outcome& outcome) {
    const off_t size = ::lseek(file.fd.get(), 0, SEEK_END);
    if (size == 0) {
        file.unplaced_since_ns = monotonic_ns();
        return;
    }
    std::optional<off_t> read_until;
    off_t original_size = 0;
    const auto compare = [&](const LogBookmark& bookmark) {
        const auto found = bookmark.find_in(file.fd);
        read_until = std::max(read_until, found);
        original_size = std::max(original_size, !found && bookmark.begins_like(file.fd) ? bookmark.offset() : 0);
        return found;
    };
    std::ranges::for_each(earlier_, compare);
    const File* original = nullptr;
    for (const auto& other : files_) {
        if (const auto found = compare(other.bookmark); found && found == read_until) {
            original = &other;
        }
    }
    // It begins like a log that was read further: the copy is still being made, or is older, or was edited.
    if (original_size > read_until.value_or(0)) {
        outcome.is_unsure = true;
        if (size < original_size && monotonic_ns() - *file.unplaced_since_ns < kLongestCopyNs) {
            return;
        }
        read_until = size;
        original = nullptr;
    }
    move_to(file, read_until.value_or(::lseek(file.fd.get(), 0, SEEK_DATA)));
    // A writer that does not append leaves a hole before its next line.
    file.skipping = file.skipping && read_until;
    if (original != nullptr) {
        file.partial = original->partial;
        file.skipping = original->skipping;
        // If the log was only renamed, these may be new lines that read the same.
        outcome.is_unsure = outcome.is_unsure || has_a_name(original->fd);
    }
    file.inherited_bytes = read_until ? 0 : size;
    const auto vanished = size_of_vanished_log(outcome);
    file.may_be_copy = !read_until && vanished >= kSmallestCopiedBytes && size >= vanished / 2;
    file.position.is_inherited = !read_until;
    file.position.may_be_copied = file.may_be_copy;
    file.unplaced_since_ns.reset();
}

void LogTail::read_file_on(File& file, const TakeLine& take, Outcome& outcome) {
    for (int chunk = 0; chunk < kChunksPerCall; ++chunk) {
        const auto bytes = file.bookmark.read_on(file.fd);
        if (bytes.empty()) {
            // Some writers end a line only when they begin the next.
            if (chunk > 0 && is_whole_record(file.partial)) {
                take(std::exchange(file.partial, {}), file.position);
            }
            return;
        }
        file.active_at_ns = monotonic_ns();
        split_lines(file, bytes, take, outcome);
    }
    outcome.behind = true;
}

void LogTail::split_lines(File& file, std::string_view bytes, const TakeLine& take, Outcome& outcome) {
    while (!bytes.empty()) {
        const auto piece = bytes.substr(0, bytes.find_first_of(kLineEnds));
        const bool ends = piece.size() < bytes.size();
        const bool next_number = ends && bytes[piece.size()] == '\n' && file.position.number > 0;
        bytes.remove_prefix(piece.size() + (ends ? 1 : 0));
        if (!file.skipping && file.partial.size() + piece.size() > kMaxLineBytes) {
            ++outcome.overlong_lines;
            file.skipping = true;
            file.partial.clear();
        }
        if (!file.skipping) {
            file.partial += piece;
        }
        if (ends && !std::exchange(file.skipping, false) && !file.partial.empty()) {
            take(std::exchange(file.partial, {}), file.position);
        }
        if (ends) {
            const off_t offset = file.bookmark.offset() - std::ssize(bytes);
            const bool is_inherited = offset < file.inherited_bytes;
            file.position = {offset, file.position.number + (next_number ? 1 : 0), is_inherited,
                             is_inherited && file.may_be_copy};
        }
    }
}

}  // namespace inquest
