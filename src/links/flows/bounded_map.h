#pragma once

#include <cstdint>
#include <list>
#include <map>

namespace inquest::flows {

// A map that makes room by forgetting what has not been used for longest.
template <class Key, class Value, std::size_t limit>
class BoundedMap {
public:
    // The result stays valid until the next `put`.
    Value* find(const Key& key) {
        const auto found = entries_.find(key);
        if (found == entries_.end()) {
            return nullptr;
        }
        by_use_.splice(by_use_.end(), by_use_, found->second.place);
        return &found->second.value;
    }

    void put(const Key& key, Value value) {
        if (Value* known = find(key)) {
            *known = std::move(value);
            return;
        }
        if (entries_.size() == limit) {
            entries_.erase(by_use_.front());
            by_use_.pop_front();
        }
        entries_.emplace(key, Entry{std::move(value), by_use_.insert(by_use_.end(), key)});
    }

private:
    struct Entry {
        Value value;
        std::list<Key>::iterator place;
    };

    std::map<Key, Entry> entries_;
    std::list<Key> by_use_;
};

}  // namespace inquest::flows
