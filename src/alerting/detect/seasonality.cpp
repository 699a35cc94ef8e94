#include "alerting/detect/seasonality.h"

#include <algorithm>

#include "alerting/detect/saving.h"

namespace inquest {
namespace {

constexpr Seconds kHalfHour = kHour / 2;
constexpr std::size_t kEarlierDays = 7;

}  // namespace

void Seasonality::note(Seconds time, double level) {
    const Seconds start = round_down(time, kDay);
    if (days_.empty() || days_.back().start < start) {
        if (days_.size() > kEarlierDays) {
            days_.erase(days_.begin());
        }
        days_.push_back({.start = start});
    }
    if (days_.back().start == start) {
        auto& extent = days_.back().half_hours[(time - start) / kHalfHour];
        const auto value = static_cast<float>(level);
        extent = extent.high < extent.low ? Extent{value, value}
                                          : Extent{std::min(extent.low, value), std::max(extent.high, value)};
    }
}

const Seasonality::Extent* Seasonality::extent_at(Seconds time) const {
    for (const auto& day : days_) {
        if (day.start == round_down(time, kDay)) {
            const auto& extent = day.half_hours[(time - day.start) / kHalfHour];
            return extent.high < extent.low ? nullptr : &extent;
        }
    }
    return nullptr;
}

std::optional<double> Seasonality::seasonal_extreme(Seconds time, bool highest) const {
    std::vector<double> reached;
    for (Seconds back = kDay; back <= static_cast<Seconds>(kEarlierDays) * kDay; back += kDay) {
        std::optional<double> furthest;
        // Jobs do not start on the minute.
        for (const Seconds offset : {-kHalfHour, Seconds{0}, kHalfHour}) {
            if (const Extent* extent = extent_at(time - back + offset)) {
                const double level = highest ? extent->high : -extent->low;
                furthest = std::max(furthest.value_or(level), level);
            }
        }
        if (furthest) {
            reached.push_back(*furthest);
        }
    }
    if (reached.size() < 2) {
        return std::nullopt;
    }
    std::sort(reached.rbegin(), reached.rend());
    return highest ? reached[1] : -reached[1];
}

void Seasonality::save(std::string& out) const {
    put_number(out, days_.size());
    for (const auto& day : days_) {
        put_number(out, day.start);
        for (const auto& extent : day.half_hours) {
            put_short_real(out, extent.low);
            put_short_real(out, extent.high);
        }
    }
}

void Seasonality::load(ByteReader& in) {
    days_.resize(std::min(in.count(), kEarlierDays + 1));
    for (auto& day : days_) {
        day.start = static_cast<Seconds>(in.number());
        for (auto& extent : day.half_hours) {
            extent.low = read_short_real(in);
            extent.high = read_short_real(in);
        }
    }
}

}  // namespace inquest
