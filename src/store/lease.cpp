#include "store/lease.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace inquest {
namespace {

constexpr std::string_view kHubsCollection = "hubs";
constexpr std::int64_t kLeaseTrustedNs = Lease::kLapsesAfter * kNsPerSecond * 3 / 4;

}  // namespace

void Lease::note(std::int64_t now_ns, Seconds lasts) {
    const Seconds now = now_ns / kNsPerSecond;
    const Record record{std::string(kHubsCollection),
                        name_,
                        {0, lasts > 0 ? now + lasts : 1},
                        static_cast<std::uint64_t>(now_ns),
                        std::to_string(joined_ns_)};
    store_.put({&record, 1});
}

void Lease::renew(std::int64_t now_ns) {
    // Another hub may have taken over meanwhile, and keeps its place.
    if (now_ns - renewed_ns_ > kLeaseTrustedNs) {
        joined_ns_ = now_ns;
        was_senior_ = false;
    }
    note(now_ns, kLapsesAfter);
    renewed_ns_ = now_ns;

    const auto hubs = store_.records(kHubsCollection, {now_ns / kNsPerSecond, kAllTime.until});
    const bool senior = std::ranges::none_of(hubs, [&](const Record& other) {
        const auto joined_ns = parse_number<std::int64_t>(other.body).value_or(INT64_MAX);
        return std::tie(joined_ns, other.id) < std::tie(joined_ns_, name_);
    });
    // Two that start together may each miss the other's first note, but not the second.
    const bool confirmed = std::exchange(was_senior_, senior) && senior;
    held_until_ns_ = confirmed ? now_ns + kLeaseTrustedNs : 0;
}

void Lease::release(std::int64_t now_ns) {
    held_until_ns_ = renewed_ns_ = 0;
    note(now_ns, 0);
}

}  // namespace inquest
