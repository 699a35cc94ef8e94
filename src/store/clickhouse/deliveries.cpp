#include "store/clickhouse/deliveries.h"

#include <algorithm>

#include <fmt/core.h>

#include "store/clickhouse/reading.h"

namespace inquest::clickhouse {
namespace {

constexpr std::int64_t kForgetAfterNs = 5 * kMinute * kNsPerSecond;

// Another hub may have moved the cursor, and a comparison needs today's horizons.
bool is_current(const Cursor& cursor, const Delivery& delivery) {
    const auto is_compared = [&](const Piece& piece) { return piece.is_complete && cursor.touches(piece.interval()); };
    return !delivery.pieces.empty() && cursor.numbers.size() == delivery.known &&
           std::ranges::none_of(delivery.pieces, is_compared);
}

Record with_revision(Record record, std::uint64_t revision) {
    record.revision = revision;
    return record;
}

}  // namespace

Progress Deliveries::refresh() {
    const auto progress = read_progress(client_);
    instance_ = progress.instance;
    return progress;
}

std::string Deliveries::instance_id() const {
    return fmt::format("{:016x}", instance_.load());
}

std::shared_ptr<Deliveries::Run> Deliveries::find(const Origin& origin) {
    const std::lock_guard lock(mutex_);
    auto& run = runs_[origin];
    run = run ? run : std::make_shared<Run>();
    run->used_ns = monotonic_ns();
    return run;
}

void Deliveries::forget_idle() {
    const std::lock_guard lock(mutex_);
    std::erase_if(runs_, [before_ns = monotonic_ns() - kForgetAfterNs](const auto& entry) {
        return entry.second->used_ns < before_ns && entry.second.use_count() == 1;
    });
}

Cursor Deliveries::load(Run& run, const Delivery& delivery) {
    const Reader reader(client_);
    Cursor cursor{delivery.host};
    if (const auto record = reader.record(kCursorRecords, Cursor::record_id(delivery.origin))) {
        cursor = Cursor::decode(record->body);
        run.revision = std::max(run.revision, record->revision);
    } else if (delivery.origin.run == kFormat1Run) {
        // The coverage will soon hold later runs' too, so this cursor is stored at once.
        cursor = Cursor::of_coverage(delivery.host, reader.coverage_of(delivery.host));
        writer_.append(delivery.origin, {},
                       {{with_revision(cursor.record(delivery.origin), ++run.revision),
                         with_revision(cursor.record(delivery.origin), ++run.revision)}});
    }
    const auto progress = refresh();
    cursor.raise_horizons({progress.seconds_horizon, progress.minutes_horizon});
    return cursor;
}

// Roll-ups sum a host's runs together. That matters only where two of them share the interval.
StoredPart Deliveries::stored_part(const Frame& frame, const Origin& origin, const Cursor& cursor) {
    const Reader reader(client_);
    const auto origins = reader.origins_in({frame.start, frame.start + frame.span}, cursor.host);
    const auto is_imported = [](const std::string& name) { return name.starts_with(kImportPrefix); };
    const auto is_other = [&](const std::string& name) {
        return origin.run == kFormat1Run ? name.starts_with(kRunPrefix) : name != origin.run && !is_imported(name);
    };
    const bool is_shared = std::ranges::any_of(origins, is_other);
    if (is_shared && origin.run != kFormat1Run && std::ranges::none_of(origins, is_imported) &&
        frame.start >= refresh().seconds_horizon) {
        return {reader.rows_like(frame, cursor.host, origin.run)};
    }
    return {reader.rows_like(frame, cursor.host, std::nullopt), is_shared};
}

Delivered Deliveries::deliver(Delivery delivery) {
    const Origin origin = delivery.origin;
    const auto run = find(origin);
    const std::lock_guard lock(run->mutex);
    // After a failure it stays empty: what was stored is not known.
    auto known = std::exchange(run->cursor, std::nullopt);
    Cursor before = known && is_current(*known, delivery) ? std::move(*known) : load(*run, delivery);
    Cursor cursor = before;
    auto delivered =
        admit(cursor, std::move(delivery), [&](const Frame& frame) { return stored_part(frame, origin, before); });
    if (!delivered.frames.empty()) {
        for (const auto& [number, frame] : delivered.frames) {
            before.doubt.add({frame.start, frame.start + frame.span});
        }
        before.horizons = cursor.horizons;
        writer_.append({cursor.host, origin.run}, delivered.frames,
                       {{with_revision(before.record(origin), ++run->revision),
                         with_revision(cursor.record(origin), ++run->revision)}});
    }
    run->cursor = std::move(cursor);
    return delivered;
}

}  // namespace inquest::clickhouse
