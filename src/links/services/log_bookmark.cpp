#include "links/services/log_bookmark.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace inquest {
namespace {

constexpr off_t kRememberedBytes = 1024;
constexpr off_t kChunkBytes = 64 * 1024;
constexpr off_t kSearchedBytes = 64'000'000;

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

LogBookmark::LogBookmark(const Fd& log, off_t offset)
    : offset_(std::max<off_t>(0, offset)),
      first_(bytes_before(log, std::min(offset_, kRememberedBytes))),
      last_(bytes_before(log, offset_)) {}

std::string LogBookmark::read_on(const Fd& log) {
    auto bytes = bytes_at(log, offset_, kChunkBytes);
    offset_ += std::ssize(bytes);
    first_ += bytes.substr(0, kRememberedBytes - first_.size());
    last_ += bytes;
    last_.erase(0, last_.size() - std::min(std::ssize(last_), kRememberedBytes));
    return bytes;
}

bool LogBookmark::holds_in(const Fd& log) const {
    return bytes_before(log, offset_) == last_;
}

std::optional<off_t> LogBookmark::find_in(const Fd& log) const {
    if (offset_ == 0) {
        return std::nullopt;
    }
    if (holds_in(log)) {
        return offset_;
    }
    // Fewer bytes could be anywhere by chance.
    if (offset_ < kRememberedBytes) {
        return std::nullopt;
    }
    const off_t size = ::lseek(log.get(), 0, SEEK_END);
    for (off_t until = size; until > std::max<off_t>(0, size - kSearchedBytes); until -= kChunkBytes) {
        const auto since = std::max<off_t>(0, until - kChunkBytes - kRememberedBytes);
        if (const auto at = bytes_at(log, since, until - since).rfind(last_); at != std::string::npos) {
            return since + static_cast<off_t>(at + last_.size());
        }
    }
    return std::nullopt;
}

bool LogBookmark::begins_like(const Fd& log) const {
    // The holes that truncation leaves are all alike.
    return !first_.empty() && first_[0] != '\0' && first_.starts_with(bytes_at(log, 0, first_.size()));
}

}  // namespace inquest
