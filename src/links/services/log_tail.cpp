#include "links/services/log_tail.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "links/services/log_line.h"

namespace inquest {
namespace {

constexpr off_t kRememberedBytes = 256;
constexpr std::size_t kChunkBytes = 64 * 1024;
constexpr int kChunksPerCall = 256;
constexpr std::string_view kLineEnds = "\n\r";

// An open file that was deleted keeps its room on the disk.
constexpr std::int64_t kKeepRenamedNs = kMinute * kNsPerSecond;

std::string bytes_at(const Fd& fd, off_t offset, std::size_t size) {
    std::string bytes(size, '\0');
    const auto got = ::pread(fd.get(), bytes.data(), size, offset);
    if (got < 0) {
        throw system_error("read the log");
    }
    bytes.resize(got);
    return bytes;
}

std::string bytes_before(const Fd& fd, off_t offset) {
    const auto size = std::min(offset, kRememberedBytes);
    return bytes_at(fd, offset - size, size);
}

}  // namespace

void LogTail::move_to(File& file, off_t offset) {
    file.offset = std::max<off_t>(0, offset);
    file.last_bytes = bytes_before(file.fd, file.offset);
    file.partial.clear();
    file.position = {file.offset, file.offset == 0 ? 1U : 0U};
    file.skipping = false;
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
    if (has_utf16_bom(bytes_at(fd, 0, 2))) {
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
        file.skipping = !file.last_bytes.empty() && kLineEnds.find(file.last_bytes.back()) == std::string_view::npos;
        outcome.passed_over = has_moved_ && file.offset > 0;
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
        read_file_on(file, take, outcome);
    }
    files_.remove_if([](const File& file) { return monotonic_ns() - file.active_at_ns > kKeepRenamedNs; });
    // Between the renaming and the new file, the writer still has the old one.
    if (failure && files_.empty()) {
        std::rethrow_exception(failure);
    }
    return outcome;
}

void LogTail::read_file_on(File& file, const TakeLine& take, Outcome& outcome) {
    if (bytes_before(file.fd, file.offset) != file.last_bytes) {
        outcome.truncated = true;
        move_to(file, ::lseek(file.fd.get(), 0, SEEK_DATA));
    }
    for (int chunk = 0; chunk < kChunksPerCall; ++chunk) {
        const auto bytes = bytes_at(file.fd, file.offset, kChunkBytes);
        if (bytes.empty()) {
            // Some writers end a line only when they begin the next.
            if (chunk > 0 && is_whole_record(file.partial)) {
                take(std::exchange(file.partial, {}), file.position);
            }
            return;
        }
        file.offset += bytes.size();
        file.active_at_ns = monotonic_ns();
        file.last_bytes += bytes;
        file.last_bytes.erase(0, file.last_bytes.size() - std::min(file.offset, kRememberedBytes));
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
            file.position = {file.offset - std::ssize(bytes), file.position.number + (next_number ? 1 : 0)};
        }
    }
}

}  // namespace inquest
