#include <unistd.h>

#include <numeric>

#include "cli/commands.h"
#include "cli/live_query.h"
#include "cli/options.h"
#include "core/query_kind.h"
#include "daemon/api/remote.h"
#include "daemon/ticker.h"
#include "store/memory/memory_history.h"
#include "tui/terminal.h"

namespace inquest {
namespace {

constexpr Seconds kRateWindow = 2;

constexpr Seconds kHubRateWindow = 5;

// Where the numbers come from: this process's own probes, or a hub.
class LiveFeed {
public:
    LiveFeed(const Arguments& arguments, Config config)
        : config_(std::move(config)),
          remote_(arguments.has("hub")),
          host_(remote_ ? "the hub" : host_from(arguments)),
          ticker_(product().source_makers(config_, {.capture = !remote_, .cgroup = arguments.value("cgroup")})),
          began_ns_(wall_ns()) {}

    Dashboard dashboard() {
        if (!remote_) {
            return {host_, [this](const Query& query) { return answer(product().queries, query, history_, config_); },
                    views(nullptr)};
        }
        const auto answers = hub_answers(config_.get<HubConfig>());
        const auto hosts = answers(parse_query("hosts", {{"limit", "0"}}, wall_seconds()));
        for (std::size_t row = 0; row < hosts.rows.size(); ++row) {
            const auto seconds = number_of(hosts.at(row, "resolution_seconds")).value_or(1);
            hub_resolution_ = std::lcm(hub_resolution_, std::max<Seconds>(1, static_cast<Seconds>(seconds)));
        }
        return {host_, answers, views(&answers)};
    }

    Signals::Event wait(Signals& signals, int input_fd) const { return ticker_.wait(signals, input_fd); }

    LiveClock tick(bool paused) {
        Seconds now = wall_seconds();
        for (auto& frame : ticker_.tick()) {
            now = frame.start + 1;
            history_.add(host_, std::move(frame));
        }
        const Seconds began = std::min(began_ns_ / kNsPerSecond, now - 1);
        if (remote_) {
            const Seconds window = round_up(kHubRateWindow, hub_resolution_);
            const auto last_whole = [&](Seconds time) { return round_down(time - kHubDelay, hub_resolution_); };
            const Seconds until = last_whole(now);
            return {{until - window, until}, static_cast<double>(window), {last_whole(began) - window, until}, now};
        }
        const TimeRange recent{std::max(began, now - kRateWindow), now};
        // A paused screen can still be opened and regrouped, so its seconds stay apart, for a while.
        unmerged_ = paused ? unmerged_ + 1 : 0;
        if (unmerged_ == 0 || unmerged_ > 5 * kMinute) {
            history_.merge_before(recent.since);
        }
        const double watched = static_cast<double>(now * kNsPerSecond - began_ns_) / kNsPerSecond;
        return {recent, std::clamp(watched, 0.01, static_cast<double>(recent.length())), {began, now}, now};
    }

private:
    static std::vector<LiveView> views(const Answers* hub) {
        std::vector<LiveView> all;
        for (const auto& add : product().views) {
            add(all, hub);
        }
        return all;
    }

    Config config_;
    bool remote_;
    std::string host_;
    Ticker ticker_;
    std::int64_t began_ns_;
    MemoryHistory history_;
    Seconds unmerged_ = 0;
    Seconds hub_resolution_ = 1;  // Rates are of whole intervals, as the agents send them.
};

void run_on_terminal(Signals& signals, LiveFeed& feed, Dashboard& dashboard, std::uint64_t updates) {
    Terminal terminal;
    for (std::uint64_t done = 0; done != updates;) {
        terminal.draw(dashboard);
        const auto event = feed.wait(signals, STDIN_FILENO);
        if (event == Signals::Event::stop || event == Signals::Event::reload || ::isatty(STDIN_FILENO) == 0) {
            return;
        }
        while (const auto key = terminal.read_key()) {
            if (!dashboard.press(*key)) {
                return;
            }
        }
        if (event == Signals::Event::timeout) {
            ++done;
            try {
                dashboard.update(feed.tick(dashboard.is_paused()));
            } catch (const Error& error) {
                if (error.is_bad_input()) {
                    throw;
                }
                dashboard.report(error);
            }
        }
    }
}

int run_top(const Arguments& arguments) {
    Signals signals;
    // A closed pipe then ends it through an error, which takes the filters off the devices.
    std::signal(SIGPIPE, SIG_IGN);
    Parameters choices;
    for (const char* name : {"by", "where", "limit"}) {
        for (const auto& value : arguments.has(name) ? arguments.options.at(name) : std::vector<std::string>{}) {
            choices.emplace_back(name, value);
        }
    }
    const auto chosen = parse_query("top", choices, wall_seconds());
    const auto updates = arguments.has("count") ? parse_number<std::uint64_t>(arguments.value("count")) : UINT64_MAX;
    if (!updates) {
        throw bad_input("--count must be a number of updates");
    }

    LiveFeed feed(arguments, config_from(arguments));
    auto dashboard = feed.dashboard();
    dashboard.start_with(arguments.value("view"), chosen.by, chosen.where);
    if (Terminal::is_there()) {
        run_on_terminal(signals, feed, dashboard, *updates);
        return 0;
    }
    for (std::uint64_t done = 0; done != *updates && feed.wait(signals, -1) == Signals::Event::timeout; ++done) {
        dashboard.update(feed.tick(false));
        try {
            print_output(dashboard.plain_text(chosen.limit));
        } catch (const Error&) {
            if (errno != EPIPE) {
                throw;
            }
            break;
        }
    }
    return 0;
}

}  // namespace

Command top_command() {
    return {.name = "top",
            .summary = "Who uses the network and the storage, live; needs no configuration and no agent",
            .options = {config_option(),
                        cgroup_option(),
                        hub_option("Show this hub's links and hosts instead of capturing here"),
                        {"view", "NAME", "Start with traffic, storage, or with --hub a link's name"},
                        {"by", "FIELD,...", "Start grouped by these fields", true},
                        {"where", "FIELD=VALUE", "Only what matches", true},
                        {"limit", "N", "Without a terminal, print this many rows; 0 for every row (default 20)"},
                        {"count", "N", "End after this many updates, one a second"}},
            .footer = "Press ? for the keys. Without a terminal it prints a plain table each second.",
            .run = run_top};
}

}  // namespace inquest
