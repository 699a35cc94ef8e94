#include "io/libnfs/paths.h"

#include <array>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "base/text.h"
#include "io/libnfs/libnfs_abi.h"

namespace inquest {
namespace {

constexpr std::size_t kMostCalls = 4096;
constexpr std::size_t kMostRecent = 32768;
constexpr std::size_t kLongestPath = 4096;

std::optional<std::uint32_t> take_word(std::string_view& message) {
    if (message.size() < 4) {
        return std::nullopt;
    }
    std::uint32_t word = 0;
    for (const char byte : message.substr(0, 4)) {
        word = word << 8 | static_cast<unsigned char>(byte);
    }
    message.remove_prefix(4);
    return word;
}

std::optional<std::string_view> take_opaque(std::string_view& message) {
    const std::size_t length = take_word(message).value_or(UINT32_MAX);
    if (length > message.size()) {
        return std::nullopt;
    }
    const auto bytes = message.substr(0, length);
    message.remove_prefix(std::min(message.size(), (length + 3) / 4 * 4));
    return bytes;
}

}  // namespace

std::uint64_t HandlePaths::hash_of(std::string_view handle) {
    std::array<__u32, LIBNFS_HANDLE_BYTES / 4> words{};
    handle.copy(reinterpret_cast<char*>(words.data()), sizeof words);
    return libnfs_handle_hash(words.data(), handle.size());
}

void HandlePaths::note_call(std::uint64_t call, bool is_mount, std::string_view arguments) {
    if (calls_.size() >= kMostCalls) {
        calls_.clear();
    }
    const auto first = take_opaque(arguments);
    if (first && is_mount) {
        calls_[call] = {printable(*first), printable(*first)};
    } else if (const auto name = take_opaque(arguments); first && name && *name != "." && *name != "..") {
        auto path = find(hash_of(*first));
        path.file += (path.file.ends_with('/') ? "" : "/") + printable(*name);
        if (path.file.size() <= kLongestPath) {
            calls_[call] = std::move(path);
        }
    }
}

void HandlePaths::note_reply(std::uint64_t call, std::string_view results) {
    const auto asked = calls_.extract(call);
    if (!asked || take_word(results) != 0) {
        return;
    }
    // CREATE and MKDIR first say that a handle follows. No handle is one byte long.
    if (auto rest = results; take_word(rest) == 1) {
        results = rest;
    }
    if (const auto handle = take_opaque(results); handle && !handle->empty()) {
        remember(hash_of(*handle), asked.mapped());
    }
}

void HandlePaths::remember(std::uint64_t hash, const Path& path) {
    if (recent_.size() >= kMostRecent) {
        older_ = std::exchange(recent_, {});
    }
    recent_[hash] = path;
}

HandlePaths::Path HandlePaths::find(std::uint64_t hash) {
    if (const auto found = recent_.find(hash); found != recent_.end()) {
        return found->second;
    }
    if (const auto old = older_.extract(hash)) {
        remember(hash, old.mapped());
        return old.mapped();
    }
    return {.file = fmt::format("(handle){:016x}", hash)};
}

}  // namespace inquest
