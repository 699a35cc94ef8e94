#pragma once

#include <map>

namespace inquest {

// What was seen in the last few ticks. A packet passes its hooks microseconds apart, and so perhaps in two ticks.
template <class Key, class Value = bool>
class Recent {
public:
    explicit Recent(int ticks = 2) : ticks_(ticks) {}

    void see(const Key& key, Value value = {}) { entries_.insert_or_assign(key, Entry{std::move(value), now_}); }
    bool contains(const Key& key) const { return entries_.contains(key); }
    bool is_fresh(const Key& key) const { return contains(key) && entries_.at(key).seen_at == now_; }
    bool empty() const { return entries_.empty(); }
    void forget(const Key& key) { entries_.erase(key); }

    const Value* find(const Key& key) const {
        const auto found = entries_.find(key);
        return found == entries_.end() ? nullptr : &found->second.value;
    }

    void start_tick() {
        ++now_;
        std::erase_if(entries_, [&](const auto& entry) { return now_ - entry.second.seen_at >= ticks_; });
    }

private:
    struct Entry {
        Value value;
        long seen_at;
    };

    int ticks_;
    long now_ = 0;
    std::map<Key, Entry> entries_;
};

}  // namespace inquest
