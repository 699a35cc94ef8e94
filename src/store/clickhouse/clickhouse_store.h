#pragma once

#include "base/periodic.h"
#include "store/clickhouse/deliveries.h"
#include "store/durable_store.h"
#include "store/lease.h"

namespace inquest {

// History in ClickHouse, on one server or a sharded and replicated cluster, shared by any number of hubs.
// A frame is stored under its name, so however often and through whichever hub it comes, it counts once.
class ClickHouseStore : public DurableStore {
public:
    // A configuration that ClickHouse refuses is bad input. If ClickHouse is merely away, every call tries anew.
    // Without a hub's name it never leads.
    ClickHouseStore(const ClickHouseConfig& config, const Catalog& catalog, const std::optional<std::string>& hub_name);
    ~ClickHouseStore() override;

    // Whether this hub is the one to do what must be done once.
    bool leads() const { return lease_.is_held(wall_ns()); }

    // For the scans of one query, which it answers with fewer statements.
    std::shared_ptr<const History> reader() const;

    Scanned scan(const Scan& scan) const override;
    std::vector<Coverage> coverage(TimeRange range) const override;
    std::vector<Record> records(std::string_view collection, TimeRange range) const override;
    std::vector<Summary> summaries(const SummaryScan& scan) const override;
    void append(const Origin& origin, std::span<const NumberedFrame> frames) override;
    void put(std::span<const Record> records) override;
    void put_summaries(std::span<const Summary> summaries) override;
    std::string instance_id() const override;
    Delivered deliver(Delivery delivery) override;
    bool has_appended(const Origin& origin) const override;
    std::optional<Record> record(std::string_view collection, std::string_view id) const override;
    std::optional<Seconds> oldest(Seconds unit) const override;

    // Returns at once: the work may take minutes, and has a thread of its own.
    bool maintain(Seconds now, const Expiry& expiry) override;

private:
    clickhouse::Client& prepared() const;
    void keep_up();

    mutable clickhouse::Client client_;
    mutable clickhouse::Writer writer_;
    mutable clickhouse::Deliveries deliveries_;
    mutable std::mutex preparing_;
    mutable std::atomic<bool> is_prepared_ = false;

    clickhouse::Client maintenance_client_;
    std::mutex expiry_mutex_;
    Seconds now_ = 0;
    PerUnit<Seconds> expire_before_;
    std::atomic<bool> is_stopping_ = false;
    Seconds kept_up_at_ = 0;
    PerUnit<Seconds> expired_before_;

    Lease lease_;
    std::optional<Periodic> renewer_;
    std::optional<Periodic> maintenance_;
};

}  // namespace inquest
