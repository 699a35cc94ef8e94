#include "store/clickhouse/clickhouse_store.h"

#include <algorithm>

#include "base/log.h"
#include "store/clickhouse/maintenance.h"
#include "store/clickhouse/reading.h"
#include "store/clickhouse/schema.h"
#include "store/clickhouse/summaries.h"

namespace inquest {
namespace {

// It is done once a minute, by the hub that leads; this is how soon after a failure or a change of leader.
constexpr std::chrono::seconds kMaintenanceTriedEvery{3};

}  // namespace

ClickHouseStore::ClickHouseStore(const ClickHouseConfig& config, const Catalog& catalog,
                                 const std::optional<std::string>& hub_name)
    : client_(config, catalog),
      writer_(client_),
      deliveries_(client_, writer_),
      maintenance_client_(config, catalog),
      lease_(*this, hub_name.value_or("")) {
    if (!hub_name) {
        return;
    }
    try {
        prepared();
    } catch (const Error& error) {
        if (error.is_bad_input()) {
            throw;
        }
        log_warning(std::string(error.what()) + "; agents keep their history until it answers");
    }
    renewer_.emplace("choosing the leading hub", std::chrono::seconds(Lease::kRenewEvery),
                     [this] { lease_.renew(wall_ns()); });
    maintenance_.emplace("rolling up and expiring history", kMaintenanceTriedEvery, [this] {
        try {
            keep_up();
        } catch (const Error&) {
            if (!is_stopping_) {
                throw;
            }
        }
    });
}

ClickHouseStore::~ClickHouseStore() {
    is_stopping_ = true;
    maintenance_client_.cancel();
    maintenance_.reset();
    const bool has_lease = renewer_.has_value();
    renewer_.reset();
    try {
        if (has_lease && is_prepared_) {
            lease_.release(wall_ns());
        }
    } catch (const std::exception& error) {
        log_debug(error.what());  // It lapses by itself.
    }
}

clickhouse::Client& ClickHouseStore::prepared() const {
    if (!is_prepared_) {
        const std::unique_lock lock(preparing_, std::try_to_lock);
        if (!lock) {
            throw Error("ClickHouse has not answered yet");
        }
        clickhouse::prepare_schema(client_);
        writer_.learn_imports();
        deliveries_.refresh();
        is_prepared_ = true;
    }
    return client_;
}

std::shared_ptr<const History> ClickHouseStore::reader() const {
    return std::make_shared<clickhouse::Reader>(prepared());
}

Scanned ClickHouseStore::scan(const Scan& scan) const {
    return reader()->scan(scan);
}

std::vector<Coverage> ClickHouseStore::coverage(TimeRange range) const {
    return reader()->coverage(range);
}

std::vector<Record> ClickHouseStore::records(std::string_view collection, TimeRange range) const {
    return reader()->records(collection, range);
}

std::vector<Summary> ClickHouseStore::summaries(const SummaryScan& scan) const {
    return clickhouse::read_summaries(prepared(), scan);
}

void ClickHouseStore::put_summaries(std::span<const Summary> summaries) {
    clickhouse::insert_summaries(prepared(), summaries);
}

void ClickHouseStore::append(const Origin& origin, std::span<const NumberedFrame> frames) {
    prepared();
    writer_.append(origin, frames);
}

void ClickHouseStore::put(std::span<const Record> records) {
    clickhouse::insert_records(prepared(), records);
}

std::string ClickHouseStore::instance_id() const {
    prepared();
    return deliveries_.instance_id();
}

Delivered ClickHouseStore::deliver(Delivery delivery) {
    prepared();
    return deliveries_.deliver(std::move(delivery));
}

std::optional<Record> ClickHouseStore::record(std::string_view collection, std::string_view id) const {
    return clickhouse::Reader(prepared()).record(collection, id);
}

bool ClickHouseStore::has_appended(const Origin& origin) const {
    return std::ranges::count(clickhouse::Reader(prepared()).origins_in(kAllTime, origin.host), origin.run) > 0;
}

std::optional<Seconds> ClickHouseStore::oldest(Seconds unit) const {
    return clickhouse::Reader(prepared()).oldest(unit);
}

bool ClickHouseStore::maintain(Seconds now, const Expiry& expiry) {
    deliveries_.forget_idle();
    const std::lock_guard lock(expiry_mutex_);
    now_ = now;
    expire_before_ = expiry.before;
    return true;
}

void ClickHouseStore::keep_up() {
    std::unique_lock lock(expiry_mutex_);
    const Seconds own_now = now_;
    const auto wanted = expire_before_;
    lock.unlock();
    const Seconds minute = round_down(own_now, kMinute);
    const auto has_leapt = [&](Seconds unit) { return wanted[unit] > expired_before_[unit] + kMinute; };
    if ((minute == kept_up_at_ && std::ranges::none_of(kUnits, has_leapt)) || !leads()) {
        return;
    }
    maintenance_client_.set_replicated(client_.is_replicated());
    const auto progress = clickhouse::read_progress(maintenance_client_);
    if (progress.fields > clickhouse::known_fields(client_.catalog())) {
        throw Error("a later release shares the store, and this one would lose its new fields", "upgrade this hub");
    }
    // One wrong clock must not expire the fleet's history.
    const Seconds now = std::min(own_now, maintenance_client_.select("SELECT toInt64(toUInt32(now()))").number());
    auto before = wanted;
    for (const Seconds unit : kUnits) {
        before[unit] -= own_now - now;
    }
    // Retention goes first: it may be what makes room.
    clickhouse::apply_retention(maintenance_client_, progress, before, now);
    clickhouse::roll_up(maintenance_client_, progress, now);
    kept_up_at_ = minute;
    expired_before_ = wanted;
}

}  // namespace inquest
