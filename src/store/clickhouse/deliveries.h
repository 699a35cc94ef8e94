#pragma once

#include "core/delivery.h"
#include "store/clickhouse/writer.h"

namespace inquest::clickhouse {

// Stores agents' deliveries. A run's cursor is kept in memory while its agent stays with this hub.
class Deliveries {
public:
    Deliveries(Client& client, Writer& writer) : client_(client), writer_(writer) {}

    Delivered deliver(Delivery delivery);

    // Reads the store's progress anew.
    Progress refresh();

    std::string instance_id() const;

    void forget_idle();

private:
    struct Run {
        std::mutex mutex;
        std::optional<Cursor> cursor;
        std::uint64_t revision = 0;
        std::int64_t used_ns = 0;
    };

    std::shared_ptr<Run> find(const Origin& origin);
    Cursor load(Run& run, const Delivery& delivery);
    StoredPart stored_part(const Frame& frame, const Origin& origin, const Cursor& cursor);

    Client& client_;
    Writer& writer_;
    std::atomic<std::int64_t> instance_ = 0;
    std::mutex mutex_;
    std::map<Origin, std::shared_ptr<Run>> runs_;
};

}  // namespace inquest::clickhouse
