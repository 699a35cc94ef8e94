#include "io/nfs/names.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/text.h"
#include "io/model/datasets.h"
#include "io/model/errors.h"

namespace inquest {
namespace {

constexpr std::uint64_t kTicksToKeepNames = 4;

std::string path_from_leaf_first(std::string_view names, bool is_cut) {
    auto parts = split(names, '\0');
    std::reverse(parts.begin(), parts.end());
    std::string path = is_cut ? "/..." : "";
    for (const auto part : parts) {
        if (!part.empty()) {
            path.append("/").append(part);
        }
    }
    return printable(path);
}

std::string or_root(const std::string& path) {
    return path.empty() ? "/" : path;
}

}  // namespace

std::string nfs_error_name(unsigned error) {
    return error == NFS_WAITS_FOR_LOCK   ? std::string(io::kLockError)
           : error == NFS_LOCKD_IN_GRACE ? "NLM_DENIED_GRACE_PERIOD"
                                         : io::error_name(error);
}

std::string operation_name(std::string_view kernel_name) {
    static const std::map<std::string, std::string> same_as{
        {"read_plus", "read"}, {"readdirplus", "readdir"}, {"open_noattr", "open"}, {"fsstat", "statfs"}, {"", "null"},
    };
    const auto name = printable(lowercase(kernel_name));
    const auto found = same_as.find(name);
    return found == same_as.end() ? name : found->second;
}

void Subjects::learn(std::span<const char> event) {
    nfs_name_event head{};
    if (event.size() < sizeof head) {
        return;
    }
    std::memcpy(&head, event.data(), sizeof head);
    const auto names = event.subspan(sizeof head);
    names_[head.number] = {
        head, path_from_leaf_first({names.data(), names.size()}, (head.flags & NFS_PATH_IS_CUT) != 0), tick_};
}

const Subjects::Name* Subjects::use(std::uint32_t number) {
    const auto found = names_.find(number);
    if (found == names_.end()) {
        return nullptr;
    }
    found->second.used_in_tick = tick_;
    return &found->second;
}

Subjects::Subject Subjects::find(std::uint64_t subject) {
    const Name* party = use(static_cast<std::uint32_t>(subject >> 32));
    if (party == nullptr) {
        return {
            .who = owner{.program = PROGRAM_OVERFLOW}, .mount = std::string(kOverflow), .file = std::string(kOverflow)};
    }
    const auto is_placed = [](const Name& name) {
        return (name.head.flags & (NFS_HAS_PATH | NFS_PATH_IN_EXPORT)) == NFS_HAS_PATH;
    };
    Subject found{.mount = is_placed(*party) ? or_root(party->path) : ""};
    if ((party->head.flags & NFS_HAS_OWNER) != 0) {
        found.who = party->head.owner;
    } else if ((party->head.flags & NFS_BEGAN_UNSEEN) == 0) {
        found.who = owner{.program = PROGRAM_KERNEL};
    }
    const auto number = static_cast<std::uint32_t>(subject);
    if (const Name* file = use(number)) {
        found.file = is_placed(*party) && is_placed(*file) ? or_root(party->path + file->path)
                                                           : std::string(io::kInExport) + or_root(file->path);
        found.file_bytes = file->head.file_bytes;
    } else if (number != NFS_NO_FILE) {
        found.file = kOverflow;
    }
    return found;
}

void Subjects::finish_tick() {
    ++tick_;
    std::erase_if(names_, [&](const auto& entry) { return entry.second.used_in_tick + kTicksToKeepNames < tick_; });
}

}  // namespace inquest
