#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "base/units.h"
#include "core/own_host.h"
#include "io/model/acceptance.h"
#include "io/model/errors.h"
#include "io/query/storage.h"
#include "io/rules/rules.h"
#include "io/rules/second.h"

namespace inquest {
namespace {

using enum Circumstances::Figure;

constexpr BaselineRule kIopsRule{{.negligible = 1, .max_gap = kMinute, .accept_fall_after = kNever}, kMinute};

// A second is a sample if it has this many requests, or fewer that took most of it.
constexpr std::uint64_t kEnoughRequests = 5;
constexpr std::uint64_t kMostOfASecondNs = 700'000'000;

// A rise that is only a notice becomes the usual level after this long. A page waits until somebody accepts it.
constexpr Seconds kNoticeBecomesUsual = 6 * kHour;

// A notice waits for the paging alert that may follow it.
constexpr Seconds kNoticeWaits = 5;

constexpr std::array kPartSeries{std::pair(queue_ns, "queue"), std::pair(network_ns, "network"),
                                 std::pair(server_ns, "server")};

double throughput_ratio(const WatchedSeries& series) {
    return std::fmax(series.ratio(ops),
                     series.usual()[bytes] > 0 || series.lately()[bytes] > 0 ? series.ratio(bytes) : 0);
}

Circumstances circumstances_of(const Rows& rows, std::size_t row) {
    const auto value = [&](std::size_t measure) { return static_cast<double>(rows.value(row, measure)); };
    const bool of_requests = &rows.dataset() != &io::connections();
    Circumstances with;
    if (const double split = of_requests ? value(io::split_ops) : value(rpc::split_calls); split > 0) {
        with[queue_ns] = (of_requests ? value(io::queue_ns) : value(rpc::queue_ns)) / split;
        with[network_ns] = (of_requests ? value(io::network_ns) : value(rpc::network_ns)) / split;
        with[server_ns] = (of_requests ? value(io::server_ns) + value(io::device_ns) : value(rpc::server_ns)) / split;
    }
    with[ops] = of_requests ? value(io::ops) : value(rpc::split_calls);
    with[bytes] = of_requests ? value(io::bytes) : value(rpc::sent_bytes) + value(rpc::received_bytes);
    with[busy_ns] =
        of_requests ? value(io::total_ns) : value(rpc::queue_ns) + value(rpc::network_ns) + value(rpc::server_ns);
    with[latency_ns] = with[busy_ns] / with[ops];
    return with;
}

bool is_sample(const Circumstances& with) {
    return with[ops] >= kEnoughRequests || (with[ops] > 0 && with[busy_ns] >= kMostOfASecondNs);
}

// A failure is quick, and so is a "try later". Neither is a sample of the storage's speed.
Rows answered_among(const Rows& rows) {
    Rows answered(rows.dataset(), {"server", "tenant", "op"});
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (rows.value(row, io::failed) == 0 && io::hold_of(rows.key(row, "error")) == io::Hold::none) {
            answered.add(answered.row({rows.key(row, 0), rows.key(row, 1), rows.key(row, 2)}), rows, row);
        }
    }
    return answered;
}

class ShiftJudge {
public:
    explicit ShiftJudge(const StorageSecond& second) : second_(second), round_(second.round), time_(second.time) {}

    void judge() {
        const auto requests = answered_among(second_.requests);
        const auto by_tenant = regroup(requests, {"server", "tenant"}, {});
        const Rows& calls = second_.calls;
        for (std::size_t row = 0; row < requests.size(); ++row) {
            judge_latency(requests, row);
        }
        for (std::size_t row = 0; row < by_tenant.size(); ++row) {
            judge_iops(by_tenant, row);
        }
        for (std::size_t row = 0; row < calls.size(); ++row) {
            judge_parts(calls, row);
        }
    }

private:
    // One series, and what to call it.
    struct Suspect {
        std::string server;
        std::string tenant;  // Empty for a server's calls.
        std::string name;
        std::string label;  // "read latency of acme on 10.0.0.9".
        WatchedSeries* series = nullptr;

        // A disk's journal, or a server's own work. Those who wait for it have series of their own.
        bool may_page() const { return !tenant.starts_with('(') || !is_local_disk(server); }

        std::string key(std::string_view what = {}) const { return StorageSecond::key(server, what); }
    };

    Suspect suspect(std::string_view server, std::string_view tenant, std::string_view what,
                    const BaselineRule& rule) const {
        Suspect made{std::string(server), std::string(tenant), fmt::format("{}\n{}\n{}", server, tenant, what),
                     tenant.empty() ? fmt::format("{} calls to {}", what, server)
                                    : fmt::format("{} of {} on {}", what, tenant, server)};
        made.series = round_.baselines.series(std::string(kStorageKeys) + made.name, rule);
        return made;
    }

    Finding& open_shift(const Suspect& of, std::string_view severity, const char* kind, const Shift& shift) {
        const auto& usual = of.series->usual();
        const auto& lately = of.series->lately();
        const bool of_iops = std::string_view(kind) == "iops";
        const auto shown = [&](double value) { return of_iops ? format_count(value) : format_duration_ns(value); };
        const Evidence evidence{{"text", fmt::format("The {} {} from {} to {}.", of.label, shift.rise ? "rose" : "fell",
                                                     shown(shift.usual), shown(shift.level))},
                                {"usual_ms", rounded(usual[latency_ns] / 1e6)},
                                {"mean_ms", rounded(lately[latency_ns] / 1e6)},
                                {"usual_iops", rounded(usual[ops])},
                                {"iops", rounded(lately[ops])}};
        return second_.open({.key = of.key(severity),
                             .kind = kind,
                             .severity = std::string(severity),
                             .started_at = shift.started_at,
                             .evidence = evidence_text(evidence)},
                            of.server, of.tenant);
    }

    // With an empty severity, the series speaks for no finding.
    void report(const Suspect& of, const std::optional<Shift>& shift, std::string_view severity, const char* kind) {
        for (const auto other : {kPage, kNotice}) {
            if (other != severity) {
                round_.alerts.release(of.key(other), of.name, shift ? shift->ended_at.value_or(time_) : time_);
            }
        }
        if (severity.empty() || !shift) {
            return;
        }
        Finding* finding = round_.alerts.find(of.key(severity));
        if (finding == nullptr) {
            const bool is_overshadowed = round_.alerts.find(of.key("stuck")) != nullptr ||
                                         (severity == kNotice && (round_.alerts.find(of.key(kPage)) != nullptr ||
                                                                  time_ < shift->detected_at + kNoticeWaits));
            // A shift that is ending must not begin a finding.
            if (is_overshadowed || !of.series->shifts().is_far_off()) {
                return;
            }
            finding = &open_shift(of, severity, kind, *shift);
        }
        second_.add_place(*finding, of.server, of.tenant);
        AlertState::confirm(*finding, of.name, time_, kStorageTimeout);
    }

    // Latency that was paid for throughput, as with a deeper queue or larger requests, is the tenant's own choice.
    std::string_view severity_of_rise(const Suspect& of, double least_for_page, double least_for_notice) const {
        if (round_.alerts.has_source(of.key(kPage), of.name)) {
            return kPage;
        }
        const bool is_noticed = round_.alerts.has_source(of.key(kNotice), of.name);
        const double slower = of.series->ratio(latency_ns) / (is_noticed ? 2 : 1);
        if (slower >= least_for_page && !(throughput_ratio(*of.series) >= slower)) {
            return kPage;
        }
        return is_noticed || slower >= least_for_notice ? kNotice : std::string_view();
    }

    void accept_if_due(const Suspect& of, Shift& shift) const {
        const bool is_paged = round_.alerts.has_source(of.key(kPage), of.name);
        if (is_accepted(round_.config, of.server, shift.started_at) ||
            (!is_paged && time_ - shift.started_at >= kNoticeBecomesUsual)) {
            of.series->accept();
            shift.ended_at = time_;
            shift.became_usual = true;
        }
    }

    void judge_rise(const Suspect& of, Observation seen, double least_for_page, double least_for_notice) {
        if (seen.shift && seen.shift->rise && !seen.shift->ended_at) {
            accept_if_due(of, *seen.shift);
        }
        const bool is_up = seen.shift && seen.shift->rise && !seen.shift->ended_at;
        if (seen.shift && seen.shift->became_usual) {
            for (const auto severity : {kPage, kNotice}) {
                if (const auto key = of.key(severity); round_.alerts.has_source(key, of.name)) {
                    add_remark(*round_.alerts.find(key), Remark::became_usual);
                }
            }
        }
        report(of, seen.shift, is_up ? severity_of_rise(of, least_for_page, least_for_notice) : "", "latency");
    }

    void note(const Suspect& of, const Observation& seen, std::string (*shown)(double)) {
        if (!seen.novelty || round_.alerts.find(of.key(kPage)) != nullptr) {
            return;
        }
        const auto sentence =
            fmt::format("The {} had {} not seen before: {} over a minute, against a mean of {}.", of.label,
                        novelty_words(seen.novelty->of), shown(seen.novelty->value), shown(seen.novelty->usual));
        second_.add_place(note_novelty(round_, of.key(), seen, time_, sentence,
                                       second_.command(of.server, of.tenant, seen.novel_since)),
                          of.server, of.tenant);
    }

    void judge_latency(const Rows& rows, std::size_t row) {
        const auto with = circumstances_of(rows, row);
        if (!is_sample(with)) {
            return;
        }
        const auto of =
            suspect(rows.key(row, 0), rows.key(row, 1), fmt::format("{} latency", rows.key(row, 2)), kLatencyRule);
        if (of.series != nullptr) {
            const auto seen = of.series->add(time_, with[latency_ns], with);
            judge_rise(of, seen, of.may_page() ? 0 : INFINITY, 0);
            if (is_notable(seen, true)) {
                note(of, seen, format_duration_ns);
            }
        }
    }

    // A part may be many times its usual size and still be little of the whole.
    void judge_parts(const Rows& rows, std::size_t row) {
        constexpr double kLeastForPage = 2;
        constexpr double kLeastForNotice = 1.3;
        const auto with = circumstances_of(rows, row);
        if (!is_sample(with)) {
            return;
        }
        std::vector<Suspect> parts;
        parts.reserve(kPartSeries.size());
        for (const auto& part : kPartSeries) {
            parts.push_back(suspect(rows.key(row, 0), {}, fmt::format("{} time of {}", part.second, rows.key(row, 1)),
                                    kLatencyRule));
        }
        const bool any_unsettled = std::ranges::any_of(
            parts, [](const Suspect& of) { return of.series != nullptr && of.series->shifts().is_unsettled(); });
        for (std::size_t i = 0; i < parts.size(); ++i) {
            if (const auto& of = parts[i]; of.series != nullptr) {
                const auto seen = of.series->add(time_, with[kPartSeries[i].first], with, any_unsettled);
                judge_rise(of, seen, kLeastForPage, kLeastForNotice);
                if (is_notable(seen, true) && seen.novelty->value > of.series->usual()[latency_ns]) {
                    note(of, seen, format_duration_ns);
                }
            }
        }
    }

    // Fewer IOps are trouble only for a tenant that waits as much as ever, and gets fewer bytes too.
    void judge_iops(const Rows& rows, std::size_t row) {
        const auto with = circumstances_of(rows, row);
        if (!is_sample(with)) {
            return;
        }
        const auto of = suspect(rows.key(row, 0), rows.key(row, 1), "IOps", kIopsRule);
        if (of.series == nullptr) {
            return;
        }
        const auto seen = of.series->add(time_, with[ops], with);
        const bool lasts = seen.shift && !seen.shift->ended_at;
        const bool is_starved = lasts && !seen.shift->rise && of.series->ratio(latency_ns) > 1.5 &&
                                of.series->ratio(busy_ns) > 0.7 && of.series->ratio(bytes) < 0.6;
        // While it recovers, the shift lasts for a few more samples.
        const bool recovers =
            lasts && round_.alerts.has_source(of.key(kPage), of.name) && !of.series->shifts().is_far_off();
        const bool pages = (is_starved || recovers) && of.may_page() &&
                           !is_accepted(round_.config, of.server, seen.shift.value_or(Shift{}).started_at);
        report(of, seen.shift, pages ? kPage : "", "iops");
        if (lasts && !pages) {
            of.series->accept();
        }
        if (is_notable(seen, false)) {
            note(of, seen, format_count);
        }
    }

    const StorageSecond& second_;
    Round& round_;
    Seconds time_;
};

}  // namespace

void judge_shifts(const StorageSecond& second) {
    ShiftJudge(second).judge();
}

}  // namespace inquest
