#include "links/rules/rules.h"

#include <algorithm>
#include <numeric>

#include "links/query/many_links.h"
#include "links/query/summarize.h"
#include "links/rules/rates.h"
#include "links/rules/troubles.h"

namespace inquest {
namespace {

// A link's ledger is costly to draw up, so it is read in intervals.
constexpr Seconds kLinkReadEvery = 4;
constexpr Seconds kWaitForSwitch = 30;

// A link that is no further behind than this is live.
constexpr Seconds kLongestLiveRead = 12;

// Catching up reads so many of the fleet's rows in all, and so many for a link in one round.
constexpr Seconds kBacklogRows = 1'000'000;
constexpr Seconds kBacklogRowsAtOnce = 300'000;
constexpr std::int64_t kLongestCatchingUpNs = 2 * kNsPerSecond;

// Enough for a new link to learn what is usual.
constexpr Seconds kLeastBacklogSteps = 30;

class LinkRound {
public:
    explicit LinkRound(Round& round)
        : round_(round),
          network_(round.config.get<Network>()),
          settled_(round.settled(traffic::kSource)),
          live_(round_up(kLongestLiveRead, settled_.resolution)) {}

    // Returns false if a link is still behind.
    bool run() {
        if (round_.duties.agents) {
            round_.attempt([&] { store_latest(); });
        }
        ManyLinks many(round_.history, network_, round_.now, network_.links.size());
        many.input.least_rows_for_stored = 0;
        const auto coverage = round_.history.coverage({round_.now - 1, round_.now});
        std::vector<Turn> behind;
        for (const auto& link : network_.links) {
            const Turn turn{&link, counted_until(link, coverage), reached(link, "rates")};
            if (turn.until - turn.reached > live_) {
                behind.push_back(turn);
            } else {
                take(turn, many.input, {Round::kLongestCatchUp, live_});
            }
        }
        if (behind.empty()) {
            return true;
        }
        const auto pace = affordable_pace();
        if (round_.duties.agents && behind.size() > 2) {
            round_.attempt([&] { store_backlog(behind, pace); });
        }
        ManyLinks earlier(round_.history, network_, round_.now, behind.size());
        earlier.input.least_rows_for_stored = 0;
        const auto deadline_ns = monotonic_ns() + kLongestCatchingUpNs;
        std::ranges::stable_sort(behind, {}, [&](const Turn& turn) { return progress(*turn.link, "last turn"); });
        for (const auto& turn : behind) {
            if (&turn == behind.data() || pace.at_once >= pace.backlog || monotonic_ns() < deadline_ns) {
                take(turn, earlier.input, pace);
            } else {
                note_lag(turn);
            }
        }
        return std::ranges::all_of(behind, [&](const Turn& turn) { return turn.until - turn.reached <= pace.at_once; });
    }

private:
    struct Turn {
        const LinkConfig* link;
        Seconds until;
        Seconds reached;
    };

    struct Pace {
        Seconds backlog;  // What is older is passed over, so that the present is judged.
        Seconds at_once;
    };

    Seconds& progress(const LinkConfig& link, const char* what, Seconds earliest = 0) const {
        return round_.progress.of(link_keys(link) + what, earliest, round_.now);
    }

    Seconds& reached(const LinkConfig& link, const char* rule) const {
        return progress(link, rule, round_.now - Round::kLongestCatchUp);
    }

    // All links at once, so that the fleet's rows are read once. What is older is the keeper's.
    void store_latest() const {
        Seconds& stored = round_.progress.of("links stored", settled_.until - live_, round_.now);
        if (const Seconds since = round_down(stored, settled_.resolution); since < settled_.until) {
            stored = settled_.until;
            summarize(round_.store, network_, network_.links, {since, settled_.until}, 1, round_.now);
        }
    }

    // Likewise the next part of what the links that are behind have to judge, if each would read much for itself.
    void store_backlog(std::span<const Turn> behind, Pace pace) const {
        const Seconds step = settled_.resolution;
        Seconds since = settled_.until;
        std::vector<LinkConfig> links;
        for (const auto& turn : behind) {
            since = std::min(since, std::max(turn.reached, turn.until - round_up(pace.backlog, step)));
            links.push_back(*turn.link);
        }
        const TimeRange range{round_down(since, step), std::min(settled_.until, round_up(since + pace.at_once, step))};
        if (pace.at_once < pace.backlog && range.length() > 0) {
            summarize(round_.store, network_, links, range, 1, round_.now);
        }
    }

    Pace affordable_pace() const {
        const Seconds step = settled_.resolution;
        const auto rows =
            static_cast<Seconds>(fleet_rows_in(round_.history, {settled_.until - step, settled_.until})) + 1;
        return {std::min(Round::kLongestCatchUp, step * std::max(kLeastBacklogSteps, kBacklogRows / rows)),
                std::max(live_, step * (kBacklogRowsAtOnce / rows))};
    }

    // A switch's count of a second comes once its cached counter has moved on.
    Seconds counted_until(const LinkConfig& link, const std::vector<Coverage>& coverage) const {
        Seconds until = settled_.until;
        for (const auto& member : link.members) {
            const auto source = switches::source(member.switch_name, member.interface);
            Seconds counted = 0;
            for (const auto& interval : coverage) {
                counted = interval.source == source ? std::max(counted, interval.range.until) : counted;
            }
            until = counted == 0 ? until : std::min(until, std::max(counted, round_.now - kWaitForSwitch));
        }
        return until;
    }

    std::vector<LinkLoad> read(const LinkInput& input, const LinkConfig& link, Seconds& reached, Seconds until,
                               Seconds step, Pace pace, decltype(&judge_rates) judge) const {
        reached = std::max(reached, until - round_up(pace.backlog, step));
        until =
            round_down(std::min(until, round_up(reached + pace.at_once, std::lcm(step, settled_.resolution))), step);
        std::vector<LinkLoad> judged;
        if (until <= reached) {
            return judged;
        }
        for (auto& load : link_loads(input, link, {reached, until}, step)) {
            if (load.range.since >= reached && load.range.until <= until) {
                judge(round_, link, load);
                reached = load.range.until;
                judged.push_back(std::move(load));
            }
        }
        // Steps of which nothing is known are done too, but history that is coarser may have one that is not whole yet.
        reached = std::max(reached, round_down(until, std::lcm(step, settled_.resolution)));
        return judged;
    }

    void take(const Turn& turn, const LinkInput& input, Pace pace) const {
        const LinkConfig& link = *turn.link;
        progress(link, "last turn") = round_.now;
        if (const Seconds passed_over = turn.until - pace.backlog - turn.reached; progress(link, "judged") > 0) {
            round_.note_lag("the link " + link.name, passed_over);
        }
        round_.attempt([&] {
            const auto loads = read(input, link, reached(link, "rates"), turn.until, 1, pace, judge_rates);
            watch_trouble(round_, link, loads);
            progress(link, "judged") = reached(link, "rates");
            if (!link.members.empty()) {
                read(input, link, reached(link, "balance"), turn.until, kBalanceStep, pace, judge_balance);
            }
        });
        note_lag(turn);
    }

    void note_lag(const Turn& turn) const {
        round_.note_lag("the link " + turn.link->name,
                        round_down(turn.until, settled_.resolution) - progress(*turn.link, "judged"));
    }

    Round& round_;
    const Network& network_;
    Round::Settled settled_;
    Seconds live_;
};

}  // namespace

void watch_links(Round& round) {
    if (!round.duties.all_hosts || round.config.get<Network>().links.empty()) {
        return;
    }
    if (Seconds& due = round.progress.of("links", 0, round.now + kLinkReadEvery); round.now >= due) {
        due = round.now + (LinkRound(round).run() ? kLinkReadEvery : 0);
    }
}

}  // namespace inquest
