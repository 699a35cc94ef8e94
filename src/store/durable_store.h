#pragma once

#include <array>

#include "core/delivery.h"

namespace inquest {

// One value for each unit in which history is kept.
template <class T>
struct PerUnit {
    T seconds{};
    T minutes{};
    T hours{};

    T& operator[](Seconds unit) { return unit == 1 ? seconds : unit == kMinute ? minutes : hours; }
    const T& operator[](Seconds unit) const { return unit == 1 ? seconds : unit == kMinute ? minutes : hours; }
};

constexpr std::array<Seconds, 3> kUnits{1, kMinute, kHour};

// What to delete: whatever starts before these times and then, while the store is too large, the oldest of the rest.
struct Expiry {
    PerUnit<Seconds> before;
    std::uint64_t max_bytes = UINT64_MAX;
};

// A store that outlives its process: SQLite or ClickHouse.
class DurableStore : public Store {
public:
    // Hubs that give the same one share their history. It changes when history may have been taken back.
    virtual std::string instance_id() const = 0;

    // Returns once what is new in the delivery is stored.
    virtual Delivered deliver(Delivery delivery) = 0;

    virtual std::optional<Record> record(std::string_view collection, std::string_view id) const = 0;

    // Whether batches of format 1 were stored under this host and id of a store.
    virtual bool has_appended(const Origin& origin) const = 0;

    // Rolls up and deletes. Call it every few seconds, and again at once if it returns false: it has more to do.
    virtual bool maintain(Seconds now, const Expiry& expiry) = 0;

    // The start of the oldest data in this unit.
    virtual std::optional<Seconds> oldest(Seconds unit) const = 0;

    // What counts towards `max_bytes`.
    virtual std::uint64_t size_bytes() const { return 0; }

    // The times before which `max_bytes` has deleted each unit, or 0.
    virtual PerUnit<Seconds> cut_for_size() const { return {}; }

    // The paths of earlier stores that damage or a restore has replaced.
    virtual std::vector<std::string> set_aside() const { return {}; }
};

}  // namespace inquest
