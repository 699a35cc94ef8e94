#include "io/block/devices.h"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "base/file.h"
#include "base/text.h"
#include "core/own_host.h"
#include "io/model/volumes.h"

namespace inquest {
namespace {

constexpr int kDeepestStack = 16;
constexpr std::size_t kMostDisksInName = 16;
constexpr std::size_t kMostMountBytes = 16'000'000;

std::string resolved(const std::string& path) {
    std::error_code error;
    return std::filesystem::canonical(path, error);
}

std::string leaf_of(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

std::string parent_of(const std::string& path) {
    return path.substr(0, path.rfind('/'));
}

std::string unescaped(std::string_view text) {
    return replaced(std::string(text), {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

std::string attribute(const std::string& directory, const std::string& name) {
    return std::string(trim(try_read_file(directory + "/" + name).value_or("")));
}

std::string known_name(const std::string& directory) {
    const auto mapped = attribute(directory, "dm/name");
    if (mapped.empty()) {
        return printable("/dev/" + replaced(leaf_of(directory), {{"!", "/"}}));
    }
    const auto volume = attribute(directory, "dm/uuid").starts_with("LVM-") ? io::logical_volume(mapped) : std::nullopt;
    return printable(volume.value_or("/dev/mapper/" + mapped));
}

// Of "traddr=10.0.0.9,trsvcid=4420".
std::string_view value_in(std::string_view list, std::string_view key) {
    for (const auto pair : split(list, ',')) {
        if (pair.starts_with(key) && pair.substr(key.size()).starts_with('=')) {
            return pair.substr(key.size() + 1);
        }
    }
    return {};
}

std::optional<Portal> portal_at(std::string_view address, std::string_view port) {
    const auto parsed = Address::parse(address.substr(0, address.find('%')));
    const auto number = parse_number<std::uint16_t>(port);
    return parsed && number ? std::optional(Portal{*parsed, *number}) : std::nullopt;
}

std::string portal_text(const Portal& portal) {
    const auto address = portal.address.text();
    return fmt::format(fmt::runtime(address.find(':') == std::string::npos ? "{}:{}" : "[{}]:{}"), address,
                       portal.port);
}

BlockDevice target_at(std::vector<Portal> portals, std::string_view name) {
    std::ranges::sort(portals, {}, portal_text);
    portals.erase(std::ranges::unique(portals, {}, portal_text).begin(), portals.end());
    return {.server = printable(fmt::format("{}/{}", portal_text(portals.front()), name)), .portals = portals};
}

std::string_view target_name(const BlockDevice& target) {
    return std::string_view(target.server).substr(target.server.find('/') + 1);
}

}  // namespace

std::string identity_of_device(const std::string& number) {
    const auto directory = "/sys/dev/block/" + number;
    const auto own = attribute(directory, "diskseq");
    return (own.empty() ? attribute(directory, "../diskseq") + attribute(directory, "start") : own) +
           attribute(directory, "dm/name");
}

// The agent's own mounts may be a container's, or its unit's.
BlockDevices::BlockDevices(std::string root) : root_(std::move(root)) {
    auto table = try_read_file(root_ + "/proc/1/mountinfo", kMostMountBytes);
    if (!table) {
        table = try_read_file(root_ + "/proc/self/mountinfo", kMostMountBytes).value_or("");
    }
    for (const auto line : split(*table, '\n')) {
        const auto words = split(line, ' ');
        if (const auto dash = std::ranges::find(words, "-"); dash - words.begin() >= 6 && words.end() - dash > 2) {
            mounts_.push_back({std::string(words[2]), unescaped(words[4]), std::string(dash[1]), unescaped(dash[2]),
                               words[3] == "/"});
        }
    }
}

std::optional<BlockDevice> BlockDevices::remote_target(const std::string& directory) const {
    std::vector<Portal> portals;
    std::string name;
    const auto device = resolved(directory + "/device");
    if (const auto at = device.find("/session"); at != std::string::npos) {
        const auto number = device.substr(at + 8, device.find('/', at + 1) - at - 8);
        const auto connection = fmt::format("{}/sys/class/iscsi_connection/connection{}:0", root_, number);
        name = attribute(root_ + "/sys/class/iscsi_session/session" + number, "targetname");
        if (const auto portal =
                portal_at(attribute(connection, "persistent_address"), attribute(connection, "persistent_port"))) {
            portals.push_back(*portal);
        }
    } else if (name = attribute(device, "subsysnqn"); !name.empty()) {
        // The device is a controller, or a subsystem that lists its controllers.
        auto entries = list_directory(device);
        entries.emplace_back(".");
        for (const auto& entry : entries) {
            const auto controller = fmt::format("{}/{}", device, entry);
            const auto address = attribute(controller, "transport") == "tcp" ? attribute(controller, "address") : "";
            if (const auto portal = portal_at(value_in(address, "traddr"), value_in(address, "trsvcid"))) {
                portals.push_back(*portal);
            }
        }
    }
    return portals.empty() ? std::nullopt : std::optional(target_at(portals, name));
}

// Btrfs has numbers of its own.
std::string BlockDevices::directory_of(const Mount& mount) const {
    if (!mount.number.starts_with("0:")) {
        return resolved(root_ + "/sys/dev/block/" + mount.number);
    }
    for (const auto& name :
         mount.source.starts_with("/dev/") ? list_directory(root_ + "/sys/class/block") : std::vector<std::string>{}) {
        const auto directory = root_ + "/sys/class/block/" + name;
        if (leaf_of(mount.source) == name || leaf_of(mount.source) == attribute(directory, "dm/name")) {
            return resolved(directory);
        }
    }
    return {};
}

BlockDevice BlockDevices::ground_of(const std::string& directory, int depth) const {
    if (!attribute(directory, "partition").empty()) {
        return ground_of(parent_of(directory), depth + 1);
    }
    if (auto target = remote_target(directory)) {
        target->queues = {target->server};
        return *target;
    }
    std::vector<BlockDevice> below;
    const auto add_below = [&](const std::string& lower) {
        if (!lower.empty() && depth < kDeepestStack) {
            below.push_back(ground_of(lower, depth + 1));
        }
    };
    for (const auto& slave : list_directory(directory + "/slaves")) {
        add_below(resolved(fmt::format("{}/slaves/{}", directory, slave)));
    }
    if (const auto file = attribute(directory, "loop/backing_file"); !file.empty()) {
        const Mount* holder = nullptr;
        for (const auto& mount : mounts_) {
            const bool holds = file.starts_with(mount.path == "/" ? "/" : mount.path + "/");
            holder = holds && (holder == nullptr || mount.path.size() >= holder->path.size()) ? &mount : holder;
        }
        if (holder != nullptr && (holder->type == "nfs" || holder->type == "nfs4")) {
            return {.server = known_name(directory), .remote_file = printable(file)};
        }
        add_below(file.starts_with("/dev/") && !file.starts_with("/dev/shm/")
                      ? resolved(root_ + "/sys/class/block/" + leaf_of(file))
                  : holder != nullptr ? directory_of(*holder)
                                      : "");
    }
    const auto are_all = [&](auto is_such) { return !below.empty() && std::ranges::all_of(below, is_such); };
    if (are_all([&](const BlockDevice& each) { return each.server == below.front().server; })) {
        return below.front();
    }
    // Several paths to one target.
    if (are_all([&](const BlockDevice& each) {
            return !each.portals.empty() && target_name(each) == target_name(below.front());
        })) {
        std::vector<Portal> portals;
        for (const auto& path : below) {
            portals.insert(portals.end(), path.portals.begin(), path.portals.end());
        }
        auto target = target_at(portals, target_name(below.front()));
        target.queues = {target.server};
        return target;
    }
    BlockDevice own{.server = known_name(directory)};
    std::set<std::string> disks;
    for (const auto& each : below) {
        own.queues.insert(each.queues.begin(), each.queues.end());
        std::ranges::for_each(split(each.server, io::kDiskSeparator.front()),
                              [&](std::string_view disk) { disks.emplace(disk); });
    }
    if (below.empty() && !list_directory(directory + "/mq").empty()) {
        own.queues = {own.server};
    }
    // An array has its disks to itself, and a volume has not.
    if (!disks.empty() && disks.size() <= kMostDisksInName && std::ranges::all_of(disks, is_local_disk) &&
        !attribute(directory, "dm/name").empty()) {
        own.server = join({disks.begin(), disks.end()}, io::kDiskSeparator);
    }
    return own;
}

std::optional<BlockDevice> BlockDevices::describe(const std::string& number) const {
    const auto directory = resolved(root_ + "/sys/dev/block/" + number);
    if (directory.empty()) {
        return std::nullopt;
    }
    auto device = ground_of(directory, 0);
    device.name = known_name(directory);
    const Mount* chosen = nullptr;
    for (const auto& mount : mounts_) {
        const bool is_own = mount.number == number || (mount.type == "btrfs" && directory_of(mount) == directory);
        chosen = is_own && (chosen == nullptr || (mount.is_whole && !chosen->is_whole)) ? &mount : chosen;
    }
    device.mount = chosen != nullptr ? printable(chosen->path) : "";
    return device;
}

}  // namespace inquest
