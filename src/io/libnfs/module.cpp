#include "io/libnfs/module.h"

#include "io/libnfs/calls.h"
#include "io/libnfs/libraries.h"
#include "io/model/protocols.h"

namespace inquest {
namespace {

constexpr const char* kLibnfs = "libnfs";

// Its uprobes cost too much to be placed unasked. Until they are, it only tells when libnfs is in use.
bool wants_hooks(const Config& config) {
    return capture_choice(config, kLibnfs).value_or(false);
}

class LibnfsSource : public ReloadableSource {
public:
    LibnfsSource(const Config& config, std::string cgroup) : cgroup_(std::move(cgroup)) { apply(config); }

    Change prepare(const Config& config) override {
        return [this, config] { apply(config); };
    }

    void collect(Tick& tick) override {
        follow_probe();
        const bool is_understood = !calls_ || calls_->collect(tick);
        const auto problem = libraries_->take_problem();
        tick.cover(io::source_of(kLibnfs),
                   is_understood
                       ? problem
                       : "some calls of libnfs.so.13 could not be read: they use UDP, or it is an unknown build");
    }

private:
    void apply(const Config& config) {
        config_ = config.get<StorageConfig>();
        if (!libraries_ || hooks_ != wants_hooks(config)) {
            hooks_ = wants_hooks(config);
            calls_.reset();
            libraries_ = std::make_unique<Libraries>(kLibnfs, cgroup_, hooks_);
        } else if (calls_) {
            calls_->reconfigure(config_);
        }
        follow_probe();
    }

    void follow_probe() {
        if (auto* probe = libraries_->probe(); probe != nullptr && !calls_) {
            calls_.emplace(kLibnfs, *probe, config_);
        }
    }

    std::string cgroup_;
    StorageConfig config_;
    bool hooks_ = false;
    std::unique_ptr<Libraries> libraries_;
    std::optional<LibnfsCalls> calls_;
};

const Protocol& libnfs_protocol() {
    static const Protocol protocol{kLibnfs, "libnfs", [](const Config& config, const std::string& cgroup) {
                                       return std::make_unique<LibnfsSource>(config, cgroup);
                                   }};
    return protocol;
}

}  // namespace

Module libnfs_module() {
    return protocol_module<libnfs_protocol>();
}

}  // namespace inquest
