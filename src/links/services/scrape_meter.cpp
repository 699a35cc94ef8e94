#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "format/prometheus/scraper.h"
#include "links/model/datasets.h"
#include "links/services/meter.h"
#include "links/services/series_totals.h"

namespace inquest {
namespace {

// What a counter gained while its endpoint was away for longer than this is left out: it could belong anywhere.
constexpr std::int64_t kLongestBridgeNs = kMinute * kNsPerSecond;

class ScrapeMeter : public Meter {
public:
    explicit ScrapeMeter(const ServiceConfig& service)
        : name_(service.name), config_(*service.metrics), scraper_(config_.endpoint, config_.every_ns) {}

    std::string poll(Backfill& out) override {
        const auto page = scraper_.scrape();
        const auto now_ns = wall_ns();
        const auto wanted = series_on(page);
        const auto advances = totals_.advance(wanted, series_beside(wanted, page));
        const auto every_ns = std::max(config_.every_ns, std::exchange(earlier_every_ns_, 0));
        const Interval interval{std::exchange(scraped_at_ns_, now_ns), now_ns};
        if (interval.since_ns == 0) {
            return "the service's metrics had not yet been read";
        }
        if (interval.length_ns() < 0 || interval.length_ns() > every_ns + kLongestBridgeNs) {
            return "the service's metrics had not been read for a long time";
        }
        const bool late = interval.length_ns() > 2 * every_ns + kNsPerSecond;
        std::map<std::pair<std::string, std::string>, std::uint64_t> by_user;
        for (const auto& [sample, bytes] : advances.by_series) {
            by_user[{stored_name(sample->label(config_.user_label)), stored_name(sample->label(config_.site_label))}] +=
                bytes;
        }
        out.add([&](Tick& tick) {
            const auto seconds = interval.seconds();
            for (const auto& [who, bytes] : by_user) {
                for (Seconds second = seconds.since; second < seconds.until; ++second) {
                    const auto share = interval.share(bytes, {second, second + 1});
                    tick.frame_at(second)
                        .rows(services::dataset())
                        .add({name_, who.first, who.second}, {share, late ? share : 0});
                }
            }
        });
        return advances.reset ? "the service's counters were reset, or stepped back" : "";
    }

    bool resume_from(Meter& earlier) override {
        auto* const page = dynamic_cast<ScrapeMeter*>(&earlier);
        // Another endpoint may be another process's, whose counters have nothing to do with these.
        if (page == nullptr || page->config_.endpoint.url != config_.endpoint.url ||
            page->config_.counter != config_.counter) {
            return false;
        }
        totals_ = std::move(page->totals_);
        scraped_at_ns_ = page->scraped_at_ns_;
        earlier_every_ns_ = std::max(page->config_.every_ns, page->earlier_every_ns_);
        return true;
    }

    void cancel() override { scraper_.cancel(); }

    Check check() override {
        const auto page = scraper_.scrape();
        const auto samples = series_on(page);
        std::set<std::string_view> users;
        for (const auto* sample : samples) {
            users.insert(sample->label(config_.user_label));
        }
        Check check{.detail = fmt::format("{} has {} series of {}, for {}", scraper_.shown_url(), samples.size(),
                                          config_.counter, counted(users.size(), "user"))};
        if (samples.empty()) {
            check.status = Check::Status::limited;
            check.advice =
                page.knows(config_.counter)
                    ? "look again once the service has moved bytes, and check 'labels' if you set it"
                    : "if the service has moved bytes already: " + suggest(config_.counter, page.sample_names());
        } else if (!config_.site_label.empty() && !any_has(samples, config_.site_label)) {
            check.status = Check::Status::limited;
            check.detail += fmt::format("; none has the label '{}'", config_.site_label);
        }
        return check;
    }

private:
    static bool any_has(const std::vector<const Sample*>& samples, const std::string& label) {
        return std::any_of(samples.begin(), samples.end(), [&](const auto* one) { return !one->label(label).empty(); });
    }

    std::vector<const Sample*> series_on(const Exposition& page) const {
        auto samples = scraper_.counters(page, config_.counter);
        if (!samples.empty() && !any_has(samples, config_.user_label)) {
            std::vector<std::string> labels;
            for (const auto& [label, value] : samples.front()->labels) {
                labels.push_back(label);
            }
            throw Error(fmt::format("no series of {} has the label '{}'", config_.counter, config_.user_label),
                        labels.empty() ? "" : suggest(config_.user_label, labels));
        }
        return samples;
    }

    std::vector<const Sample*> series_beside(std::vector<const Sample*> wanted, const Exposition& page) const {
        std::ranges::sort(wanted);
        auto others = page.latest(config_.counter);
        std::erase_if(others, [&](const Sample* sample) { return std::ranges::binary_search(wanted, sample); });
        return others;
    }

    std::string name_;
    ServiceMetricsConfig config_;
    Scraper scraper_;
    SeriesTotals totals_;
    std::int64_t scraped_at_ns_ = 0;
    std::int64_t earlier_every_ns_ = 0;  // The longest that has applied since the last scrape.
};

}  // namespace

std::unique_ptr<Meter> make_scrape_meter(const ServiceConfig& service) {
    return std::make_unique<ScrapeMeter>(service);
}

}  // namespace inquest
