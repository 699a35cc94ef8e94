#include "io/nfs/names.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "io/model/blame.h"
#include "io/model/errors.h"
#include "io/nfs/datasets.h"

namespace inquest {
namespace {

constexpr std::uint64_t kTicksToKeepNames = 4;
constexpr std::uint16_t kNfsPort = 2049;
constexpr std::uint16_t kNfsOverRdmaPort = 20049;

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

std::optional<Address> address_of(const rpc_peer& peer) {
    switch (peer.family) {
        case AF_INET: return Address::from_bytes(peer.ipv4, sizeof peer.ipv4);
        case AF_INET6: return Address::from_bytes(peer.ipv6, sizeof peer.ipv6);
        default: return std::nullopt;
    }
}

std::uint16_t port_of(const rpc_peer& peer) {
    return static_cast<std::uint16_t>(peer.port[0] << 8 | peer.port[1]);
}

std::string address_text(const rpc_peer& peer) {
    const auto address = address_of(peer);
    return address ? address->text() : std::string(peer.family == AF_UNIX ? "(local)" : kOverflow);
}

bool is_local_proxy(const rpc_peer& peer) {
    return io::is_on_own_host(address_text(peer)) &&
           (port_of(peer) != kNfsPort || ::access("/sys/module/nfsd", F_OK) != 0);
}

ServerNames::ServerNames() {
    struct stat status{};
    own_namespace_ = ::stat("/proc/self/ns/net", &status) == 0 ? static_cast<std::uint32_t>(status.st_ino) : 0;
}

void ServerNames::learn(std::span<const rpc_row> connections) {
    std::map<std::string, std::uint32_t> holders;
    for (const auto& row : connections) {
        if (row.program == RPC_PROGRAM_NFS) {
            const auto address = address_text(row.server);
            const auto earlier = holders_.find(address);
            auto& holder = holders.try_emplace(address, row.network_namespace).first->second;
            const bool had_it = earlier != holders_.end() && earlier->second == row.network_namespace;
            if (row.network_namespace == own_namespace_ || (had_it && holder != own_namespace_)) {
                holder = row.network_namespace;
            }
        }
    }
    holders_ = std::move(holders);
}

std::string ServerNames::name(const rpc_peer& peer, std::uint32_t network_namespace, std::uint32_t program) const {
    auto name = address_text(peer);
    const auto holder = holders_.find(name);
    const auto port = port_of(peer);
    const bool is_usual_port = port == kNfsPort || (port == kNfsOverRdmaPort && !io::is_on_own_host(name));
    if (address_of(peer) && !is_usual_port && (program == RPC_PROGRAM_NFS || program == RPC_PROGRAM_NFS_ACL)) {
        name = fmt::format(fmt::runtime(peer.family == AF_INET6 ? "[{}]:{}" : "{}:{}"), name, port);
    }
    return holder == holders_.end() || holder->second == network_namespace
               ? name
               : fmt::format("{}%{}", name, network_namespace);
}

std::string error_name(unsigned error) {
    static const std::map<unsigned, std::string_view> of_kernel{
        {0, ""},
        {512, "ERESTARTSYS"},
        {521, "EBADHANDLE"},
        {523, "EBADCOOKIE"},
        {524, "ENOTSUPP"},
        {526, "ESERVERFAULT"},
        {528, "NFS3ERR_JUKEBOX"},
        {10008, "NFS4ERR_DELAY"},
        {10010, "NFS4ERR_DENIED"},
        {10011, "NFS4ERR_EXPIRED"},
        {10013, "NFS4ERR_GRACE"},
        {10022, "NFS4ERR_STALE_CLIENTID"},
        {10023, "NFS4ERR_STALE_STATEID"},
        {10024, "NFS4ERR_OLD_STATEID"},
        {10025, "NFS4ERR_BAD_STATEID"},
        {10033, "NFS4ERR_NO_GRACE"},
        {10046, "NFS4ERR_FILE_OPEN"},
        {10052, "NFS4ERR_BADSESSION"},
        {10078, "NFS4ERR_DEADSESSION"},
        {NFS_WAITS_FOR_LOCK, io::kLockError},
        {NFS_LOCKD_IN_GRACE, "NLM_DENIED_GRACE_PERIOD"},
    };
    if (const auto found = of_kernel.find(error); found != of_kernel.end()) {
        return std::string(found->second);
    }
    const char* name = strerrorname_np(static_cast<int>(error));
    return name != nullptr ? name : std::to_string(error);
}

std::string_view folder_of(std::string_view file, std::string_view operation) {
    static constexpr auto kOnDirectory = std::to_array<std::string_view>(
        {"lookup", "create", "mkdir", "mknod", "symlink", "remove", "rmdir", "rename", "readdir", "open"});
    const auto slash = file.rfind('/');
    if (slash == std::string_view::npos || std::ranges::count(kOnDirectory, operation) > 0) {
        return file;
    }
    return file.substr(0, slash == 0 || file.substr(0, slash) == io::kInExport ? slash + 1 : slash);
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
