#include "io/block/module.h"

#include <algorithm>

#include <fmt/core.h>

#include "io/block/block_abi.h"
#include "io/block/probe.h"
#include "io/block/targets.h"
#include "io/block/unfollowed.h"
#include "io/capture/backing_files.h"
#include "io/model/errors.h"
#include "io/model/protocols.h"

namespace inquest {
namespace {

constexpr const char* kBlock = "block";

// A device that is in use is described anew this often, and one that has gone keeps its name for as long.
constexpr Seconds kDescribedFor = 10;

// By blk_status_t, as far as every kernel agrees.
unsigned errno_of(unsigned status) {
    constexpr std::array kErrors{0, EOPNOTSUPP, ETIMEDOUT, ENOSPC, ENOLINK, EREMOTEIO, EBADE, ENODATA, EILSEQ, ENOMEM};
    return status < kErrors.size() ? kErrors.at(status) : EIO;
}

class BlockSource : public ReloadableSource {
public:
    BlockSource(const StorageConfig& config, const std::string& cgroup)
        : config_(config), is_confined_(!cgroup.empty()), probe_(kBlock, cgroup, config.slow_request_ns) {}

    Change prepare(const Config& config) override {
        return [this, storage = config.get<StorageConfig>()] {
            config_ = storage;
            probe_.tally().report_requests_from(storage.slow_request_ns);
            if (targets_) {
                targets_->reconfigure(storage);
            }
        };
    }

    void collect(Tick& tick) override {
        Frame& frame = tick.frame();
        auto requests =
            probe_.tally().drain([&](Requests& each, Tally::Key key) { name(each, key, frame.start); }, frame);
        split_unfollowed(requests, queues_);
        // What a loop device on NFS is asked counts once, as requests to its file.
        std::erase_if(requests, [&](const Requests& each) {
            const auto file = remote_files_.find(each.server);
            if (file != remote_files_.end()) {
                BackingFiles::shared().note_use(file->second, each, frame.start);
            }
            return file != remote_files_.end();
        });
        mark_failures(requests);
        const auto splits = targets_ ? targets_->judge(requests, habits_, tick) : ServerSplits{};
        for (const auto& each : requests) {
            add_requests(frame, kBlock, each, splits, habits_);
        }
        habits_.finish_tick();
        probe_.tally().finish_tick(tick);
        probe_.time_issues_if_needed();
        tick.cover(io::source_of(kBlock));

        sysfs_.reset();
        remote_files_.clear();
        queues_.clear();
        std::erase_if(devices_, [&](const auto& entry) {
            return std::abs(frame.start - entry.second.checked_at) > kDescribedFor;
        });
    }

private:
    struct Described {
        BlockDevice device;
        std::string identity;
        Seconds first_seen_at = 0;
        Seconds described_at = 0;
        Seconds checked_at = 0;
    };

    const BlockDevice& device_at(std::uint32_t place, Seconds now) {
        auto [entry, is_new] = devices_.try_emplace(place);
        Described& known = entry->second;
        if (!is_new && known.checked_at == now) {
            return known.device;
        }
        const auto number = fmt::format("{}:{}", place >> BLOCK_MINOR_BITS, place % (1U << BLOCK_MINOR_BITS));
        if (auto identity = identity_of_device(number); is_new || (!identity.empty() && identity != known.identity)) {
            const auto nameless = "/dev/block/" + number;
            known = {{.name = nameless, .server = nameless}, std::move(identity), now};
        }
        known.checked_at = now;
        // A device that is new may be about to be mounted.
        if (now - known.described_at >= kDescribedFor ||
            (known.device.mount.empty() && now - known.first_seen_at < kDescribedFor)) {
            if (!sysfs_) {
                sysfs_.emplace();
            }
            known.device = sysfs_->describe(number).value_or(known.device);
            known.described_at = now;
        }
        return known.device;
    }

    void name(Requests& requests, Tally::Key key, Seconds now) {
        static constexpr std::array kOperations{"read", "write", "flush", "discard", "zero", "other"};
        const auto& device = device_at(key.place, now);
        requests.server = device.server;
        requests.mount = device.mount;
        requests.file = device.name;
        requests.operation = kOperations.at(std::min<unsigned>(key.operation, BLOCK_OTHER));
        requests.error = io::error_name(errno_of(key.error));
        queues_.try_emplace(device.name, device.queues);
        if (!device.remote_file.empty()) {
            remote_files_[device.server] = device.remote_file;
        }
        if (!device.portals.empty()) {
            if (!targets_) {
                targets_.emplace(kBlock, config_, is_confined_);
            }
            requests.connection = targets_->use(device);
        }
    }

    StorageConfig config_;
    bool is_confined_;
    BlockProbe probe_;
    std::optional<BlockDevices> sysfs_;
    std::map<std::uint32_t, Described> devices_;
    std::map<std::string, std::string> remote_files_;  // By the loop device.
    QueuesOfDevices queues_;
    std::optional<Targets> targets_;
    ServerHabits habits_;
};

const Protocol& block_protocol() {
    static const Protocol protocol{kBlock, "Block devices", [](const Config& config, const std::string& cgroup) {
                                       return std::make_unique<BlockSource>(config.get<StorageConfig>(), cgroup);
                                   }};
    return protocol;
}

}  // namespace

Module block_module() {
    return protocol_module<block_protocol>();
}

}  // namespace inquest
