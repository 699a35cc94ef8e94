#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace inquest {

// Which of an agent's hubs get batches: one for each store. Hubs are numbered in the order of preference.
// Safe to call from several threads.
class HubChoice {
public:
    explicit HubChoice(std::size_t hubs) : hubs_(hubs) {}

    // A hub whose store is not known yet is chosen, so that it can tell.
    bool is_chosen(std::size_t hub, std::int64_t now_ns) const;

    // Returns whether the store's last counts went through another hub.
    bool answered(std::size_t hub, const std::string& store, bool took_counts);
    void failed(std::size_t hub, std::int64_t now_ns);

    std::string store_of(std::size_t hub) const;

    // Held during an exchange, so that one hub's last batch and the next one's first do not cross.
    std::mutex& turn(std::size_t hub);

private:
    struct Hub {
        std::string store;
        std::int64_t avoid_until_ns = 0;
        std::mutex own_turn;
    };

    mutable std::mutex mutex_;
    std::vector<Hub> hubs_;
    std::map<std::string, std::size_t> last_used_;
};

}  // namespace inquest
