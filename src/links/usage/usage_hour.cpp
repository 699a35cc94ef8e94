#include "links/usage/usage_hour.h"

#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/error.h"
#include "core/block.h"

namespace inquest::usage {
namespace {

constexpr std::uint64_t kUsageFormat = 1;
constexpr std::size_t kMaxOwnersBytes = 256'000'000;

// Calls `visit` with each number of a slot but the switch's count.
void each_number(auto& slot, auto visit) {
    visit(slot.balance.seconds);
    visit(slot.balance.attributed_bytes);
    visit(slot.balance.framing_bytes);
    visit(slot.balance.uncertainty_bytes);
    visit(slot.balance.unrouted_bytes);
    visit(slot.watched_seconds);
    visit(slot.unwatched_bytes);
    visit(slot.lost_bytes);
}

}  // namespace

const Dataset& owners() {
    static const Dataset shape{
        .name = "usage",
        .keys = {"user", "uid", "program", "job", "job_name", "account", "array", "cluster", "groups", "counted"},
        .measures = std::vector<Measure>(kSlots, {"bytes"})};
    return shape;
}

std::string series_name(const LinkConfig& link, bool is_coarse) {
    return (is_coarse ? "hourly usage/" : "usage/") + link.name;
}

bool have_same_sums(const Hour& one, const Hour& other) {
    constexpr double kTolerance = 0.001;
    std::map<std::string, double> differences;
    double all = 0;
    for (const auto& [hour, sign] : {std::pair{&one, 1.}, {&other, -1.}}) {
        for (const auto& slot : hour->slots) {
            differences[""] += sign * static_cast<double>(slot.balance.switch_bytes.value_or(0));
        }
        const auto rows = hour->owners_by({"user", "job"});
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const auto bytes = static_cast<double>(std::reduce(rows.values(row).begin(), rows.values(row).end()));
            differences[fmt::format("{}\n{}", rows.key(row, 0), rows.key(row, 1))] += sign * bytes;
            all += bytes / 2;
        }
    }
    return std::transform_reduce(differences.begin(), differences.end(), 0., std::plus{},
                                 [](const auto& each) { return std::abs(each.second); }) <= kTolerance * all;
}

void Hour::cut_to(TimeRange range) {
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
        if (!range.contains(start + static_cast<Seconds>(slot) * kSlot)) {
            slots[slot] = {};
            is_cut[slot] = true;
        }
    }
}

Rows Hour::owners_by(const std::vector<std::string>& keys) const {
    Rows rows(owners(), keys);
    if (!packed_owners.empty()) {
        merge_block(rows, decompress(packed_owners, kMaxOwnersBytes));
    }
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
        for (std::size_t row = 0; is_cut[slot] && row < rows.size(); ++row) {
            rows.values(row)[slot] = 0;
        }
    }
    return rows;
}

Summary Hour::summary(const LinkConfig& link) const {
    std::string head;
    put_number(head, kUsageFormat);
    put_number(head, is_coarse ? 1 : 0);
    put_number(head, stamp);
    put_number(head, std::llround(capacity.value_or(0)));
    for (const auto& slot : slots) {
        put_number(head, slot.balance.switch_bytes ? *slot.balance.switch_bytes + 1 : 0);
        each_number(slot, [&](auto number) { put_number(head, number); });
    }
    return {series_name(link, is_coarse), kHour, start, {head, "", packed_owners}};
}

std::optional<Hour> Hour::of(Summary summary) {
    try {
        ByteReader in(summary.parts[Summary::head]);
        if (in.number() != kUsageFormat) {
            return std::nullopt;
        }
        Hour hour{.start = summary.start, .is_coarse = in.number() != 0, .stamp = in.number()};
        if (const auto capacity = in.number()) {
            hour.capacity = static_cast<double>(capacity);
        }
        for (auto& slot : hour.slots) {
            if (const auto counted = in.number()) {
                slot.balance.switch_bytes = counted - 1;
            }
            each_number(slot, [&]<class Number>(Number& number) { number = static_cast<Number>(in.number()); });
        }
        hour.packed_owners = std::move(summary.parts[Summary::full]);
        return hour;
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace inquest::usage
