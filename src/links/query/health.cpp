#include "links/query/health.h"

#include <algorithm>
#include <cmath>

#include "links/ledger/losses.h"
#include "traffic/model/timing.h"

namespace inquest {
namespace {

// Each entry of each step is joined anew.
constexpr Seconds kMostEntries = 30'000;
constexpr Seconds kMostSeconds = 600;
constexpr Seconds kMostLongSteps = 120;
constexpr Seconds kLeastSteps = 12;

// A cached counter and a late tick make a second look this much fuller at most.
constexpr double kMostOverstated = 1.3;

struct Examined {
    Seconds step = 0;
    std::vector<LinkStepFacts> steps;
    LinkDiagnosis diagnosis;
};

Examined judge(const LinkConfig& link, const LinkReport& report, TimeRange asked) {
    auto series = series_of(link, report);
    auto diagnosis = diagnose(series, asked);
    return {report.watch.step, std::move(series.steps), std::move(diagnosis)};
}

Seconds affordable_steps(const LinkReport& report, const LinkPeriod& total) {
    const auto rows = static_cast<Seconds>(std::max(total.entries.size(), report.most_rows));
    return std::clamp(kMostEntries / (rows + 1), kLeastSteps, kMostSeconds);
}

Seconds step_for(TimeRange range, Seconds affordable, Seconds unit, bool is_stored) {
    const Seconds count = range.length() <= affordable * unit ? affordable : std::min(affordable, kMostLongSteps);
    const Seconds step = (range.length() + count - 1) / count;
    // The stored ledger has whole minutes and hours.
    return round_up(step, std::max(unit, !is_stored || step < kMinute / 2 ? 1 : step < kHour / 2 ? kMinute : kHour));
}

Examined examine_range(const LinkInput& asking, const LinkConfig& link, TimeRange asked, Seconds step,
                       Seconds affordable) {
    const auto input = asking.with(Detail::of_owners());
    const Seconds earlier =
        std::max<Seconds>(0, asked.since - std::max(std::min(kMinute, step * affordable / 4), 4 * step));
    const auto report = report_on(input, link, {earlier, asked.until}, step, LinkSeconds::counted);
    // The history before the range may be coarser.
    return report.watch.step <= step ? judge(link, report, asked)
                                     : judge(link, report_on(input, link, asked, step, LinkSeconds::counted), asked);
}

// Long steps find the trouble, and short ones tell its story.
Examined examine(const LinkInput& input, const LinkConfig& link, const LinkReport& report, const LinkPeriod& total) {
    const LinkWatch& watch = report.watch;
    const auto affordable = affordable_steps(report, total);
    const Seconds step = step_for(total.range, affordable, watch.unit, report.has_stored);
    auto whole = watch.step > 0 && step > 1 && !report.is_reduced
                     ? judge(link, report, total.range)
                     : examine_range(input, link, total.range, step, affordable);
    if (const auto& trouble = whole.diagnosis.trouble) {
        const TimeRange near{std::max(total.range.since, trouble->range.since - whole.step),
                             std::min(total.range.until, trouble->range.until + whole.step)};
        if (const Seconds finer = step_for(near, affordable, watch.unit, report.has_stored); 2 * finer <= whole.step) {
            auto close = examine_range(input, link, near, finer, affordable);
            if (close.diagnosis.trouble) {
                close.diagnosis.trouble->goes_on &= near.until == total.range.until;
            }
            whole.diagnosis.trouble = std::move(close.diagnosis.trouble);
        }
    }
    return whole;
}

// Without any of these, nobody was hurt, and only its use can make the link full.
bool shows_strain(const LinkConfig& link, const LinkPeriod& total) {
    const auto sum = ledger::sum_of(total.entries);
    return sum[ledger::missing_bytes] + sum[ledger::queue_us] + total.discards() > 0 || !link.classes.empty();
}

// Where some of a step's seconds were full by their use, those are taken to be the ones that it lost in.
void mark_overruns(LinkHealth& health, const Examined& examined) {
    for (std::size_t i = 0; i < examined.steps.size(); ++i) {
        const auto at = [&](Seconds time) {
            return std::ranges::lower_bound(health.moments, time, {},
                                            [](const Moment& each) { return each.range.since; });
        };
        const std::span seconds(at(examined.steps[i].range.since), at(examined.steps[i].range.until));
        if (examined.diagnosis.is_full[i] && !examined.steps[i].is_full &&
            std::ranges::none_of(seconds, &Moment::is_full)) {
            std::ranges::for_each(seconds, [](Moment& each) { each.is_full = true; });
            health.full_step = examined.step;
        }
    }
}

}  // namespace

std::optional<Trouble> trouble_of(const LinkInput& input, const LinkConfig& link, const LinkReport& report) {
    const auto total = report.total();
    return total.balance.bits_per_second() ? examine(input, link, report, total).diagnosis.trouble : std::nullopt;
}

LinkHealth health_of(const LinkInput& input, const LinkConfig& link, const LinkReport& report) {
    const auto total = report.total();
    if (!total.balance.bits_per_second()) {
        return {};
    }
    LinkHealth health{.moments = seconds_of(input, link, report, total)};
    const bool has_seconds = !health.moments.empty();
    if ((has_seconds || !report.capacities.link) && !shows_strain(link, total)) {
        return health;
    }
    const auto examined = examine(input, link, report, total);
    health.trouble = examined.diagnosis.trouble;
    if (has_seconds) {
        mark_overruns(health, examined);
        return health;
    }
    health.step = health.full_step = examined.step;
    for (std::size_t i = 0; i < examined.steps.size(); ++i) {
        health.moments.push_back({examined.steps[i].range, examined.steps[i].use, examined.diagnosis.is_full[i]});
    }
    return health;
}

HealthFigures figures_of(const LinkHealth& health, const LinkReport& report, const LinkPeriod& period) {
    const auto sum = ledger::sum_of(period.entries);
    HealthFigures result{.loss = ledger::lost_share(sum),
                         .rtt_ms = traffic::mean_rtt_ms(sum[ledger::rtt_us], sum[ledger::rtt_samples])};
    // The switch also knows of what no agent saw, but not the size of a packet that it discarded.
    if (const auto discards = static_cast<double>(period.discards());
        discards > 0 && sum[ledger::packets] > 0 && 2 * sum[ledger::judged_bytes] < period.balance.switch_bytes) {
        const double packets = static_cast<double>(sum[ledger::packets]) / period.balance.explained_share().value_or(1);
        result.loss = std::max(result.loss.value_or(0), discards / (discards + packets));
    }

    Seconds full = 0;
    const auto first = std::ranges::upper_bound(health.moments, period.range.since, {},
                                                [](const Moment& each) { return each.range.until; });
    for (auto each = first; each != health.moments.end() && each->range.since < period.range.until; ++each) {
        result.peak_use = std::max(result.peak_use, each->use);
        full += each->is_full
                    ? std::min(each->range.until, period.range.until) - std::max(each->range.since, period.range.since)
                    : 0;
    }
    if (health.step > 1) {
        const bool knows_peak = period.members.size() == 1 && period.members[0].peak_bytes > 0;
        result.peak_use =
            knows_peak ? std::max(result.peak_use,
                                  ledger::Balance{1, period.members[0].peak_bytes}.use_of(report.capacities.link))
                       : std::nullopt;
    }
    if (result.peak_use && *result.peak_use <= kMostOverstated) {
        result.peak_use =
            std::min(*result.peak_use, std::max(1., period.balance.use_of(report.capacities.link).value_or(0)));
    }
    // In longer steps, some seconds may have been full although no step was.
    if (full > 0 || (result.peak_use && (health.step == 1 || *result.peak_use < ledger::kFullLink))) {
        result.full_seconds = full;
    }
    return result;
}

std::vector<Figure> HealthFigures::figures() const {
    using enum Column::Kind;
    return {{{"peak_use", share}, optional_cell(peak_use)},
            {{"full_seconds", seconds}, optional_cell(full_seconds)},
            {{"loss", share}, optional_cell(loss)},
            {{"rtt_ms", milliseconds}, optional_cell(rtt_ms)}};
}

}  // namespace inquest
