#include "links/query/trouble.h"

#include <numeric>

#include "links/query/blame.h"
#include "links/query/bursts.h"

namespace inquest {
namespace {

using enum Trouble::Kind;

constexpr double kLeastPacketsInStep = 3;
constexpr double kLeastPackets = 20;

// A class or a time that loses this many times less is spared.
constexpr double kContrast = 5;

// A trouble that stays away for longer has ended.
constexpr Seconds kLongestPause = 30;

struct Candidate {
    Trouble::Kind kind;
    StepList steps;
    ledger::Names classes;
    bool sees_all = false;
    std::optional<Cause> burster;
};

class Diagnostician {
public:
    Diagnostician(const LinkSeries& series, TimeRange asked)
        : series_(series), asked_(asked), all_(series.steps.size()) {
        std::iota(all_.begin(), all_.end(), 0);
        for (const auto& stream : series.streams) {
            if (!by_class_.contains(stream.traffic_class)) {
                by_class_[stream.traffic_class] = within({stream.traffic_class});
            }
        }
    }

    LinkDiagnosis diagnose() const {
        const auto facts = [&](std::size_t step) -> const LinkStepFacts& { return series_.steps[step]; };
        std::vector<Candidate> candidates{{full, steps_where(all_, [&](auto step) { return facts(step).is_full; })}};
        candidates[0].sees_all =
            std::ranges::all_of(candidates[0].steps, [&](auto step) { return facts(step).use >= ledger::kFullLink; });
        const auto with_room = steps_where(all_, [&](auto step) { return !facts(step).is_full; });
        for (const auto& [name, amounts] : by_class_) {
            const auto is_full = [&, &own_name = name](auto step) {
                return facts(step).full_classes.contains(own_name);
            };
            candidates.push_back({full_class, steps_where(with_room, is_full), {name}, true});
        }
        // The steps in which a trouble begins and ends are only partly full.
        const auto open = steps_where(with_room, [&](std::size_t step) {
            return std::ranges::none_of(candidates, [&](const Candidate& each) {
                const auto near = std::ranges::lower_bound(each.steps, std::max<std::size_t>(step, 1) - 1);
                return each.kind == full && near != each.steps.end() && *near <= step + 1;
            });
        });
        std::ranges::move(explain_losses(open), std::back_inserter(candidates));
        candidates.push_back(explain_queue(open));

        LinkDiagnosis diagnosis{std::vector<bool>(all_.size())};
        std::pair<double, Seconds> worst;
        for (const auto& candidate : candidates) {
            for (const auto step : candidate.kind != loss && candidate.classes.empty() ? candidate.steps : StepList{}) {
                diagnosis.is_full[step] = true;
            }
            const auto steps = asked_of(candidate.steps);
            if (steps.empty()) {
                continue;
            }
            auto trouble = describe(candidate, steps);
            const std::pair harm(trouble.victims.empty() ? 0 : 1 + sum_over(within(candidate.classes), steps).lost,
                                 trouble.seconds);
            if (harm > worst) {
                worst = harm;
                diagnosis.trouble = std::move(trouble);
            }
        }
        return diagnosis;
    }

private:
    StepList asked_of(const StepList& steps) const {
        return steps_where(steps, [&](std::size_t step) { return series_.steps[step].range.overlaps(asked_); });
    }

    std::vector<Amounts> within(const ledger::Names& classes) const {
        return streams_where(series_, [&](const Stream& stream) { return is_within(stream, classes); });
    }

    StepList from_first_to_last(const StepList& steps) const {
        return steps_where(all_, [&](std::size_t step) { return step >= steps.front() && step <= steps.back(); });
    }

    // At either end of the series, what was on its way cannot be told from what was lost.
    double slip_bytes(const std::vector<Amounts>& amounts) const {
        double bytes = 0;
        for (const auto step : {all_.front(), all_.back()}) {
            const Amounts& edge = amounts[step];
            const double rate = std::max(edge.offered / series_.steps[step].seconds, edge.peak_bits_per_second / 8);
            bytes += std::min(edge.offered, rate * series_.slip_seconds);
        }
        return bytes;
    }

    StepList lossy_steps(const std::vector<Amounts>& amounts, const StepList& among) const {
        auto steps = steps_where(among, [&](std::size_t step) {
            const Amounts& own = amounts[step];
            // A flow that speeds up has more on its way.
            const double rise = std::max(0., own.offered - (step > 0 ? amounts[step - 1].offered : 0));
            const double lost = own.lost - rise * series_.slip_seconds / series_.steps[step].seconds;
            return lost >= kNotableLoss * own.judged && own.packets_in(lost) >= kLeastPacketsInStep;
        });
        // What arrived under another name, as through a gateway, is missing from one row and early in another.
        const auto sum = sum_over(amounts, steps);
        const auto whole = sum_over(amounts, all_);
        const double lost = std::min(sum.lost, whole.lost - whole.early);
        return sum.packets_in(lost) >= kLeastPackets && lost > 2 * slip_bytes(amounts) ? steps : StepList{};
    }

    // TCP that gets nothing through backs off, and then sends too few packets for its loss to show.
    std::set<Party> starved_in(const ledger::Names& classes, const StepList& steps) const {
        const auto before = steps_where(all_, [&](std::size_t step) { return step + 1 < steps.front(); });
        std::set<Party> parties;
        for (const auto& victim : victims_of(series_, {.classes = classes}, before, steps)) {
            if (victim.was_slowed && victim.during * kContrast < victim.before) {
                parties.insert(victim.party);
            }
        }
        return parties;
    }

    std::size_t losing_parties(const ledger::Names& classes, const StepList& steps, double share,
                               const std::set<Party>& starved) const {
        std::set<std::pair<std::string_view, std::string_view>> parties;
        for (const auto& stream : series_.streams) {
            const auto sum = is_within(stream, classes) ? sum_over(stream.steps, steps) : Amounts{};
            if (starved.contains(stream.party) ||
                (sum.lost_share() >= share / (2 * kContrast) && sum.packets_in(sum.lost) >= kLeastPacketsInStep)) {
                parties.emplace(stream.party.user, stream.party.service);
            }
        }
        return parties.size();
    }

    // Whether all that lost packets has one host at one end, and the traffic of other hosts was spared.
    bool is_at_one_host(const StepList& steps, double share, const std::set<Party>& starved) const {
        std::array<ledger::Names, 2> losing;
        std::array<ledger::Names, 2> spared;
        for (const auto& stream : series_.streams) {
            const auto sum = sum_over(stream.steps, steps);
            const bool is_starved = starved.contains(stream.party);
            if (is_starved || sum.packets_in(sum.judged) * share >= kLeastLostPackets) {
                auto& [hosts, peers] = is_starved || sum.lost_share() * 2 * kContrast >= share ? losing : spared;
                hosts.insert(stream.party.host);
                peers.insert(stream.peers.begin(), stream.peers.end());
            }
        }
        return std::ranges::any_of(std::array{0, 1}, [&](int end) {
            return losing[end].size() == 1 && !spared[end].empty() && !spared[end].contains(*losing[end].begin());
        });
    }

    // Whether what arrived stayed at one level however much was offered, and little was lost below that level.
    bool hit_a_limit(const std::vector<Amounts>& amounts, const StepList& lossy) const {
        constexpr double kMoreOffered = 1.1;
        constexpr double kLevel = 0.85;
        constexpr double kLeastCut = 0.05;  // Less is within the noise of the rates.
        const auto rate = [&](std::size_t step, double Amounts::* what) {
            return amounts[step].*what / series_.steps[step].seconds;
        };
        const auto sum = sum_over(amounts, lossy);
        const double limit = sum.delivered / seconds_in(series_, lossy);
        const auto is_calm = [&](std::size_t step) {
            return amounts[step].lost_share() * kContrast <= sum.lost_share();
        };
        const auto calm =
            steps_where(all_, [&](std::size_t step) { return is_calm(step) && amounts[step].judged > 0; });
        const auto in_a_row = steps_where(calm, [&](std::size_t step) {
            return step >= 3 && is_calm(step - 1) && is_calm(step - 2) && is_calm(step - 3);
        });
        const auto heavy = steps_where(lossy, std::not_fn(is_calm));
        const auto spared = sum_over(amounts, calm);
        const auto above = steps_where(
            calm, [&](auto step) { return rate(step, &Amounts::delivered) > limit * (1 + sum.lost_share() / 2); });
        const auto below =
            steps_where(heavy, [&](auto step) { return rate(step, &Amounts::delivered) < kLevel * limit; });
        // The first step may be only partly full.
        const bool began_otherwise = heavy.size() < 3 || has_step(below, heavy[1]) || has_step(above, heavy[0] - 2);
        const auto sure = sum_over(amounts, in_a_row);
        return sum.lost_share() >= kLeastCut && sure.packets_in(sure.judged) * sum.lost_share() >= kLeastPackets &&
               sum_over(amounts, heavy).offered / seconds_in(series_, heavy) >=
                   kMoreOffered * spared.offered / seconds_in(series_, calm) &&
               above.size() <= calm.size() / 20 && below.size() <= 2 + heavy.size() / 20 && !began_otherwise;
    }

    std::vector<StepList> episodes_of(const StepList& steps, Seconds longest_pause) const {
        std::vector<StepList> episodes;
        for (const auto step : steps) {
            if (episodes.empty() ||
                series_.steps[step].range.since - series_.steps[episodes.back().back()].range.until > longest_pause) {
                episodes.emplace_back();
            }
            episodes.back().push_back(step);
        }
        return episodes;
    }

    // A trouble that comes back after a pause is the same only if the same work offers the most.
    std::vector<StepList> episodes_by_sender(const Candidate& candidate) const {
        std::vector<StepList> episodes;
        const Stream* before = nullptr;
        for (const auto& part : episodes_of(candidate.steps, 1)) {
            const auto largest = std::ranges::max_element(series_.streams, {}, [&](const Stream& stream) {
                return is_within(stream, candidate.classes) ? sum_over(stream.steps, part).offered : 0;
            });
            const Stream* now = largest == series_.streams.end() ? nullptr : &*largest;
            if (before == nullptr || now == nullptr || !now->party.is_same_work(before->party) ||
                series_.steps[part.front()].range.since - series_.steps[episodes.back().back()].range.until >
                    kLongestPause) {
                episodes.emplace_back();
            }
            episodes.back().insert(episodes.back().end(), part.begin(), part.end());
            before = now;
        }
        return episodes;
    }

    // Each costs a pass over the series.
    std::vector<StepList> worst_asked(std::vector<StepList> episodes) const {
        constexpr std::size_t kMostEpisodes = 12;
        const auto amounts = within({});
        std::erase_if(episodes, [&](const StepList& steps) { return asked_of(steps).empty(); });
        std::ranges::stable_sort(episodes, std::greater{},
                                 [&](const StepList& steps) { return sum_over(amounts, steps).lost; });
        episodes.resize(std::min(episodes.size(), kMostEpisodes));
        return episodes;
    }

    using StepsByClass = std::map<std::string, StepList>;

    // Those that lose in these steps, unless another loses far more.
    ledger::Names classes_in(const StepsByClass& lossy, const StepList& steps) const {
        std::map<std::string, double> shares;
        double most = 0;
        for (const auto& [name, own] : lossy) {
            if (std::ranges::any_of(steps, [&its = own](std::size_t step) { return has_step(its, step); })) {
                most = std::max(most, shares[name] = sum_over(by_class_.at(name), steps).lost_share());
            }
        }
        ledger::Names names;
        for (const auto& [name, share] : shares) {
            if (share * kContrast >= most) {
                names.insert(name);
            }
        }
        return names;
    }

    // One trouble may follow another, so each episode is explained by itself.
    std::vector<Candidate> explain_losses(const StepList& open) const {
        constexpr Seconds kShortPause = 2;
        StepsByClass lossy;
        for (const auto& entry : by_class_) {
            const auto is_near_full = [&](std::size_t step) {
                return std::ranges::any_of(std::array{step - 1, step, step + 1}, [&](std::size_t each) {
                    return each < all_.size() && series_.steps[each].full_classes.contains(entry.first);
                });
            };
            lossy[entry.first] = lossy_steps(entry.second, steps_where(open, std::not_fn(is_near_full)));
        }
        const auto steps = steps_where(open, [&](std::size_t step) { return !classes_in(lossy, {step}).empty(); });
        if (steps.empty()) {
            return {{limited, steps_where(open, [&](std::size_t step) {
                         const auto& facts = series_.steps[step];
                         return facts.discarded_share >= kNotableLoss && facts.discards >= kLeastPackets &&
                                facts.full_classes.empty();
                     })}};
        }
        std::vector<Candidate> found;
        for (auto rest : worst_asked(episodes_of(steps, kLongestPause))) {
            for (int bursters = 0; bursters < 2 && !rest.empty(); ++bursters) {
                auto classes = classes_in(lossy, rest);
                const auto capacity = series_.capacity_of(classes);
                classes = capacity != series_.capacity ? classes : ledger::Names{};
                const auto bursts = capacity ? find_bursts(series_, classes, *capacity, rest, open, asked_) : Bursts{};
                found.push_back({Trouble::Kind::bursts, bursts.steps, classes, false, bursts.cause});
                std::erase_if(rest, [&](std::size_t step) { return has_step(bursts.steps, step); });
            }
            auto parts = episodes_of(rest, kShortPause);
            // What ended before the range may have been another trouble.
            for (const auto& part : parts) {
                if (asked_of(part).empty()) {
                    std::erase_if(rest, [&](std::size_t step) { return has_step(part, step); });
                }
            }
            for (const auto& part : worst_asked(std::move(parts))) {
                if (auto limit = explain_limit(part, classes_in(lossy, part))) {
                    std::erase_if(rest, [&](std::size_t step) { return has_step(part, step); });
                    found.push_back(std::move(*limit));
                }
            }
            auto classes = classes_in(lossy, rest);
            found.push_back({loss, rest, spares_others(rest, classes) ? classes : ledger::Names{}});
        }
        return found;
    }

    bool spares_others(const StepList& steps, const ledger::Names& classes) const {
        const double share = sum_over(within(classes), steps).lost_share();
        const auto rest =
            sum_over(streams_where(series_, [&](const Stream& stream) { return !is_within(stream, classes); }), steps);
        return rest.packets_in(rest.judged) * share >= kLeastPackets && rest.lost_share() * kContrast <= share;
    }

    std::optional<Candidate> explain_limit(const StepList& steps, ledger::Names classes) const {
        const bool is_alone = spares_others(steps, classes);
        // Where marked classes have all the traffic, it is they that are seen to be limited.
        if (!is_alone && (classes.contains("cs0") || classes.contains(""))) {
            classes.clear();
        }
        const auto amounts = within(classes);
        const auto sum = sum_over(amounts, steps);
        const bool was_discarded =
            total_over(series_, from_first_to_last(steps), &LinkStepFacts::discards) >= sum.packets_in(sum.lost) / 2;
        // If only one party loses, its own path may be at fault.
        const auto starved = starved_in(classes, steps);
        const bool is_shared = losing_parties(classes, steps, sum.lost_share(), starved) > 1;
        if (!was_discarded && !(is_shared && !is_at_one_host(steps, sum.lost_share(), starved) &&
                                (is_alone || hit_a_limit(amounts, steps)))) {
            return std::nullopt;
        }
        return Candidate{classes.empty() ? limited : full_class, steps, classes,
                         series_.steps[steps.front()].has_switch};
    }

    Candidate explain_queue(const StepList& open) const {
        constexpr std::size_t kLeastQueuedSteps = 3;
        Candidate found{limited, steps_where(open, [&](auto step) {
                            return !series_.steps[step].queued_classes.empty() &&
                                   series_.steps[step].full_classes.empty();
                        })};
        if (found.steps.size() < kLeastQueuedSteps) {
            return {limited};
        }
        for (const auto step : found.steps) {
            const auto& names = series_.steps[step].queued_classes;
            found.classes.insert(names.begin(), names.end());
        }
        // A route that has become longer raises the round trip too, but lowers the rate.
        const auto amounts = within(found.classes);
        const auto before = steps_where(all_, [&](std::size_t step) { return step < found.steps.front(); });
        if (!before.empty() && sum_over(amounts, found.steps).delivered / seconds_in(series_, found.steps) <
                                   sum_over(amounts, before).delivered / seconds_in(series_, before)) {
            return {limited};
        }
        found.sees_all = series_.steps[found.steps.front()].has_switch;
        if (found.classes.contains("cs0") || found.classes.contains("")) {
            found.classes.clear();
        }
        found.kind = found.classes.empty() ? limited : full_class;
        return found;
    }

    StepList steps_of(const std::optional<Cause>& cause, const StepList& among) const {
        const auto own = streams_where(
            series_, [&](const Stream& stream) { return cause && cause->party.is_same_work(stream.party); });
        return steps_where(among, [&](std::size_t step) { return own[step].offered > 0; });
    }

    Trouble describe(const Candidate& candidate, const StepList& asked_steps) const {
        const auto range_of = [&](std::size_t step) { return series_.steps[step].range; };
        const auto amounts = within(candidate.classes);

        // Of several episodes, the story is that of the one that lost the most.
        const auto episodes = candidate.kind == loss || candidate.kind == bursts
                                  ? episodes_of(candidate.steps, kLongestPause)
                                  : episodes_by_sender(candidate);
        const auto& episode = *std::ranges::max_element(episodes, {}, [&](const StepList& each) {
            const auto steps = asked_of(each);
            return std::pair(sum_over(amounts, steps).lost, steps.size());
        });
        auto during = asked_of(episode);

        // The step just before may hold the start of it.
        auto before = steps_where(all_, [&](std::size_t step) {
            return step + 1 < episode.front() && !has_step(candidate.steps, step) &&
                   (range_of(episode.front()).since - range_of(step).until <= kMinute || step + 4 >= episode.front());
        });
        Trouble trouble{.kind = candidate.kind,
                        .range = {range_of(episode.front()).since, range_of(episode.back()).until},
                        .first_seen = range_of(episode.front()).since,
                        .began_earlier = episode.front() == 0,
                        .goes_on = range_of(all_.back()).until - range_of(episode.back()).until <=
                                   (candidate.kind == bursts ? 5 : 1),
                        .seconds = static_cast<Seconds>(seconds_in(series_, asked_steps)),
                        .classes = candidate.classes};
        // One transfer may have kept it full, and hurt nobody, until another came.
        if (const auto cut = candidate.kind == loss ? std::nullopt : onset_within(amounts, episode, during)) {
            before = steps_where(episode, [&](std::size_t step) { return step + 1 < *cut; });
            during = steps_where(during, [&](std::size_t step) { return step >= *cut; });
            trouble.range.since = range_of(*cut).since;
        }
        if (candidate.kind == bursts) {
            trouble.cause = candidate.burster;
        } else if (candidate.kind != loss) {
            trouble.cause = cause_of_load(series_, candidate.classes, before, during, candidate.sees_all);
        }
        // What happened after the cause had stopped is not its doing.
        if (const auto own = steps_of(trouble.cause, during); !own.empty() && own.back() + 1 < during.back()) {
            std::erase_if(during, [&](std::size_t step) { return step > own.back(); });
            trouble.range.until = range_of(during.back()).until;
            trouble.goes_on = false;
            if (candidate.kind != bursts) {
                trouble.cause = cause_of_load(series_, candidate.classes, before, during, candidate.sees_all);
            }
        }
        const auto span = from_first_to_last(during);
        trouble.lost_share = sum_over(amounts, span).lost_share();
        trouble.delivered = 8 * sum_over(amounts, during).delivered / seconds_in(series_, during);
        trouble.discards = total_over(series_, span, &LinkStepFacts::discards);
        trouble.victims = victims_of(series_, trouble, before, span);
        return trouble;
    }

    // Where the last user arrived that took a fifth or more of an episode that others had begun.
    std::optional<std::size_t> onset_within(const std::vector<Amounts>& amounts, const StepList& episode,
                                            const StepList& during) const {
        constexpr std::size_t kLeastBefore = 5;
        std::map<std::string_view, std::pair<std::size_t, double>> arrivals;  // The first step, and the bytes.
        for (const auto& stream : series_.streams) {
            const auto first = std::ranges::find_if(
                episode, [&](std::size_t step) { return stream.steps[step].offered > amounts[step].offered / 20; });
            if (first != episode.end()) {
                auto& [step, bytes] = arrivals.try_emplace(stream.person, *first, 0).first->second;
                step = std::min(step, *first);
                bytes += sum_over(stream.steps, during).offered;
            }
        }
        std::optional<std::size_t> onset;
        for (const auto& [user, arrival] : arrivals) {
            const auto since =
                steps_where(during, [&, first = arrival.first](std::size_t step) { return step >= first; });
            const auto sum = sum_over(amounts, since);
            if (episode.size() > kLeastBefore && arrival.first >= episode[kLeastBefore] && !since.empty() &&
                arrival.second >= sum.offered / 5 && sum.lost >= sum_over(amounts, during).lost * 2 / 3) {
                onset = std::max(onset, std::optional(arrival.first));
            }
        }
        return onset;
    }

    const LinkSeries& series_;
    TimeRange asked_;
    StepList all_;
    std::map<std::string, std::vector<Amounts>> by_class_;
};

}  // namespace

LinkDiagnosis diagnose(const LinkSeries& series, TimeRange asked) {
    return series.steps.empty() ? LinkDiagnosis{} : Diagnostician(series, asked).diagnose();
}

}  // namespace inquest
