#include "daemon/metrics/pending_names.h"

#include <cstdlib>

#include "core/health_data.h"
#include "identity/directory.h"

namespace inquest {
namespace {

constexpr Seconds kWaitForName = 3;
constexpr Seconds kWaitForHost = 2 * kMinute;

using NamesByProvisional = std::map<std::pair<std::string_view, std::string_view>, std::string_view>;

NamesByProvisional names_arriving_in(const Frame& frame) {
    NamesByProvisional names;
    const auto* rows = frame.find(aliases::dataset());
    for (std::size_t row = 0; rows != nullptr && row < rows->size(); ++row) {
        names[{rows->key(row, "field"), rows->key(row, "provisional")}] = rows->key(row, "name");
    }
    return names;
}

void sort_by_naming(const Rows& rows, const NamesByProvisional& names, Rows& named, Rows& nameless) {
    std::vector<std::string_view> texts(rows.keys().size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
        bool waits = false;
        for (std::size_t column = 0; column < texts.size(); ++column) {
            const std::string_view field = rows.keys()[column];
            const auto found = names.find({field, rows.key(row, column)});
            texts[column] = found != names.end() ? found->second : rows.key(row, column);
            waits = waits || is_provisional(field, texts[column]);
        }
        Rows& target = waits ? nameless : named;
        target.add(target.row(texts), rows, row);
    }
}

}  // namespace

std::vector<Rows> PendingNames::pass(const std::string& host, const Frame& frame, const std::vector<Rows>& sums) {
    const auto names = names_arriving_in(frame);
    const Seconds now = frame.start + frame.span;
    std::vector<Rows> ready;
    std::vector<Waiting> staying;
    const auto admit = [&](const Rows& rows, Seconds frame_end, bool may_wait) {
        Rows nameless(rows.dataset(), rows.keys());
        Rows& named = ready.emplace_back(rows.dataset(), rows.keys());
        sort_by_naming(rows, names, named, may_wait ? nameless : named);
        if (!nameless.empty()) {
            staying.push_back({frame_end, std::move(nameless)});
        }
    };
    if (const auto earlier = by_host_.extract(host)) {
        for (const auto& waiting : earlier.mapped()) {
            // A clock that stands still or steps back ends the wait too, or rows would pile up.
            admit(waiting.rows, waiting.frame_end, waiting.frame_end < now && now < waiting.frame_end + kWaitForName);
        }
    }
    for (const auto& rows : sums) {
        admit(rows, now, true);
    }
    if (!staying.empty()) {
        by_host_.emplace(host, std::move(staying));
    }
    if (std::abs(now - swept_at_) >= kWaitForHost) {
        release_those_of_silent_hosts(ready, now);
    }
    return ready;
}

void PendingNames::release_those_of_silent_hosts(std::vector<Rows>& ready, Seconds now) {
    swept_at_ = now;
    for (auto host = by_host_.begin(); host != by_host_.end();) {
        if (host->second.back().frame_end + kWaitForHost > now) {
            ++host;
            continue;
        }
        for (auto& waiting : host->second) {
            ready.push_back(std::move(waiting.rows));
        }
        host = by_host_.erase(host);
    }
}

}  // namespace inquest
