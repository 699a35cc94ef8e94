#include "store/retention/state.h"

#include "store/store_notices.h"

namespace inquest {
namespace {

constexpr std::uint64_t kRetentionFormat = 1;
constexpr std::string_view kStateId = "state";
constexpr std::string_view kConfirmationId = "confirmation";

Seconds read_seconds(ByteReader& in) {
    return static_cast<Seconds>(std::min<std::uint64_t>(in.number(), INT64_MAX / 4));
}

void put_retention(std::string& out, const Retention& retention) {
    for (const Seconds unit : kUnits) {
        put_number(out, kept(retention, unit));
    }
    put_number(out, retention.max_bytes);
}

Retention read_retention(ByteReader& in) {
    return {read_seconds(in), read_seconds(in), read_seconds(in), in.number()};
}

Record empty_record(std::string_view id, std::uint64_t revision) {
    Record record{std::string(kRetentionRecords), std::string(id), kAllTime, revision};
    put_number(record.body, kRetentionFormat);
    return record;
}

template <class T>
std::optional<T> read_record(const DurableStore& store, std::string_view id, auto decode) {
    const auto record = store.record(kRetentionRecords, id);
    try {
        if (ByteReader in(record ? std::string_view(record->body) : ""); in.number() == kRetentionFormat) {
            return decode(in, record->revision);
        }
    } catch (const Error&) {
        return std::nullopt;
    }
    return std::nullopt;
}

}  // namespace

bool same_retention(const Retention& a, const Retention& b) {
    return std::tie(a.seconds, a.minutes, a.hours, a.max_bytes) == std::tie(b.seconds, b.minutes, b.hours, b.max_bytes);
}

Record RetentionState::record() const {
    auto record = empty_record(kStateId, revision);
    clock.encode(record.body);
    put_retention(record.body, applied);
    put_number(record.body, confirmed);
    put_number(record.body, pending ? 1 : 0);
    if (pending) {
        put_retention(record.body, pending->retention);
        put_number(record.body, pending->announced);
    }
    put_number(record.body, set_aside.size());
    for (const auto& [name, since] : set_aside) {
        put_text(record.body, name);
        put_number(record.body, since);
    }
    for (const Seconds unit : kUnits) {
        put_number(record.body, cut_by_smaller_size[unit]);
    }
    return record;
}

std::optional<RetentionState> RetentionState::read(const DurableStore& store) {
    return read_record<RetentionState>(store, kStateId, [](ByteReader& in, std::uint64_t stored_revision) {
        RetentionState state{.clock = AgeClock::decode(in),
                             .applied = read_retention(in),
                             .confirmed = in.number(),
                             .revision = stored_revision};
        if (in.number() != 0) {
            state.pending = {read_retention(in), read_seconds(in)};
        }
        for (auto left = in.count(); left > 0; --left) {
            const std::string name(in.text());
            state.set_aside[name] = read_seconds(in);
        }
        state.cut_by_smaller_size = {read_seconds(in), read_seconds(in), read_seconds(in)};
        return state;
    });
}

Record Confirmation::record() const {
    auto record = empty_record(kConfirmationId, serial);
    put_number(record.body, given_at);
    put_retention(record.body, retention);
    return record;
}

std::optional<Confirmation> Confirmation::read(const DurableStore& store) {
    return read_record<Confirmation>(store, kConfirmationId, [](ByteReader& in, std::uint64_t revision) {
        return Confirmation{revision, read_seconds(in), read_retention(in)};
    });
}

}  // namespace inquest
