#include "links/query/blame.h"

namespace inquest {
namespace {

constexpr double kMostOfRise = 0.6;
constexpr double kLeastRise = 0.25;  // Of all that is offered. Who adds the last drop has not filled a link.
constexpr double kMostOfLoad = 2. / 3;
constexpr double kSlowedTo = 0.75;
constexpr std::ptrdiff_t kUsualSteps = 8;

struct Load {
    double before = 0;
    double during = 0;
    Amounts amounts;
    const Stream* most_risen = nullptr;
    const Stream* largest = nullptr;
    double its_rise = 0;
    double its_size = 0;

    double rise() const { return std::max(0., during - before); }
};

// Who began late or has finished is judged by the time that it was there, less its first and last step.
StepList while_present(const std::vector<Amounts>& amounts, const StepList& steps) {
    constexpr std::size_t kEnough = 4;
    const auto active = steps_where(steps, [&](std::size_t step) { return amounts[step].offered > 0; });
    const std::size_t margin = active.size() >= kEnough ? 1 : 0;
    // TCP that gets nothing through falls silent without having finished.
    const bool is_stalled =
        !active.empty() && amounts[active.back()].retransmits > 0 && amounts[active.back()].lost_share() > 0.5;
    return steps_where(steps, [&](std::size_t step) {
        return !active.empty() && step >= active.front() + margin && (is_stalled || step + margin <= active.back());
    });
}

}  // namespace

std::optional<Cause> cause_of_load(const LinkSeries& series, const ledger::Names& classes, const StepList& before,
                                   const StepList& during, bool sees_all) {
    if (series.rows_are_doubted) {
        return std::nullopt;
    }
    // Of what only a receiver or the switch saw, as much was lost as of the rest.
    const auto all = streams_where(series, [&](const Stream& stream) { return is_within(stream, classes); });
    const auto rate = [&](double seen, double unjudged, const StepList& steps) {
        const double passed = std::max(0.05, 1 - sum_over(all, steps).lost_share());
        return steps.empty() ? 0 : 8 * (seen - unjudged + unjudged / passed) / seconds_in(series, steps);
    };
    std::map<std::string_view, Load> loads;
    for (const auto& stream : series.streams) {
        if (!is_within(stream, classes)) {
            continue;
        }
        const auto rate_in = [&](const StepList& steps) {
            const auto sum = sum_over(stream.steps, steps);
            return rate(sum.offered, !stream.person.empty() ? 0 : sum.offered - sum.judged, steps);
        };
        const double earlier = rate_in(before);
        const double later = rate_in(during);
        Load& load = loads[stream.person];
        load.before += earlier;
        load.during += later;
        load.amounts += sum_over(stream.steps, during);
        if (later - earlier > load.its_rise) {
            load.most_risen = &stream;
            load.its_rise = later - earlier;
        }
        if (later > load.its_size) {
            load.largest = &stream;
            load.its_size = later;
        }
    }
    for (const auto& [steps, side] : {std::pair(&before, &Load::before), {&during, &Load::during}}) {
        const double unexplained = std::max(0., total_over(series, *steps, &LinkStepFacts::unexplained_bytes));
        loads[""].*side += rate(unexplained, unexplained, *steps);
    }

    double offered = 0;
    double rises = 0;
    for (const auto& [user, load] : loads) {
        offered += load.during;
        rises += load.rise();
    }
    const auto is_proved = [](const auto& entry) {
        return !entry.first.empty() && entry.second.amounts.proved >= entry.second.amounts.delivered / 2;
    };
    const auto& riser = *std::ranges::max_element(loads, {}, [](const auto& each) { return each.second.rise(); });
    if (!before.empty() && rises >= kLeastRise * offered) {
        const Load& load = riser.second;
        return is_proved(riser) && load.rise() >= kMostOfRise * rises && load.most_risen != nullptr
                   ? std::optional(Cause{load.most_risen->party, load.before, load.during, load.during / offered})
                   : std::nullopt;
    }
    const auto& largest = *std::ranges::max_element(loads, {}, [](const auto& each) { return each.second.during; });
    const Load& load = largest.second;
    if (sees_all && is_proved(largest) && load.largest != nullptr && load.during >= kMostOfLoad * offered &&
        load.during >= 0.9 * load.before) {
        return Cause{load.largest->party, std::nullopt, load.during, load.during / offered};
    }
    return std::nullopt;
}

std::vector<Victim> victims_of(const LinkSeries& series, const Trouble& trouble, const StepList& before,
                               const StepList& during) {
    std::map<Party, std::vector<Amounts>> parties;
    for (const auto& stream : series.streams) {
        if (is_within(stream, trouble.classes)) {
            auto& steps = parties[stream.party];
            steps.resize(series.steps.size());
            std::ranges::transform(steps, stream.steps, steps.begin(),
                                   [](Amounts sum, const Amounts& more) { return sum += more; });
        }
    }
    std::vector<Victim> victims;
    for (const auto& [party, steps] : parties) {
        auto earlier = while_present(steps, before);
        earlier.erase(earlier.begin(), earlier.end() - std::min(std::ssize(earlier), kUsualSteps));
        const auto later = while_present(steps, during);
        if (later.empty()) {
            continue;
        }
        const auto sum = sum_over(steps, during);
        const auto steady = sum_over(steps, later);
        const double seconds = seconds_in(series, later);
        Victim victim{.party = party,
                      .lost_bytes = sum.judged > 0 ? std::optional(sum.lost) : std::nullopt,
                      .lost_share = sum.lost_share(),
                      .during = 8 * steady.delivered / seconds,
                      .is_cause = trouble.cause && trouble.cause->party.is_same_work(party)};
        const bool loses = sum.packets_in(sum.lost) >= kLeastLostPackets;
        if (!earlier.empty()) {
            const double usual = 8 * sum_over(steps, earlier).delivered / seconds_in(series, earlier);
            // TCP offers less when it loses packets. Anything else that offers less wants less.
            const bool keeps_asking = steady.waiting_seconds >= seconds / 3 ||
                                      (loses && (sum.retransmits > 0 ? victim.lost_share >= kNotableLoss
                                                                     : 8 * steady.offered / seconds >= 0.9 * usual));
            victim.before = usual;
            victim.was_slowed = victim.during < kSlowedTo * usual && keeps_asking;
        }
        if (victim.was_slowed || (loses && victim.lost_share >= kNotableLoss)) {
            victims.push_back(std::move(victim));
        }
    }
    const double seconds = seconds_in(series, during);
    std::ranges::stable_sort(victims, std::greater{}, [&](const Victim& victim) {
        const double forgone = victim.was_slowed ? (victim.before.value_or(0) - victim.during) * seconds / 8 : 0;
        return std::pair(!victim.is_cause, std::max(forgone, victim.lost_bytes.value_or(0)));
    });
    return victims;
}

}  // namespace inquest
