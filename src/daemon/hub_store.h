#pragma once

#include <functional>
#include <memory>

#include "core/catalog.h"
#include "daemon/config/store_config.h"
#include "store/durable_store.h"

namespace inquest {

// The store that [store] chooses for a hub.
struct HubStore {
    std::shared_ptr<DurableStore> store;
    std::function<std::shared_ptr<const History>()> reader;  // For one query.
    std::string place;                                       // For the log.
    bool is_shared = false;                                  // Other hubs may write to it.

    // Whether this hub is the one, of those that share the store, to raise findings and send alerts. It may change.
    std::function<bool()> leads = [] { return true; };
};

// `hub_name` tells this hub from others that share the store.
HubStore open_hub_store(const StoreConfig& config, const Catalog& catalog, const std::string& directory,
                        const std::string& hub_name);

// Stores a hub's own frames, the switches' counts, as if an agent had sent them.
class OwnFrames {
public:
    OwnFrames(Store& store, std::string host);

    // As FrameWriter::Write.
    void write(std::vector<Frame>& frames);

private:
    Store& store_;
    Origin origin_;
    std::uint64_t last_number_ = 0;
    std::vector<NumberedFrame> unconfirmed_;
};

}  // namespace inquest
