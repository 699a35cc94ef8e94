#include <malloc.h>
#include <sys/stat.h>

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/daemon.h"
#include "cli/options.h"
#include "daemon/frame_writer.h"
#include "daemon/maintenance.h"
#include "daemon/metrics_listener.h"
#include "daemon/push/pusher.h"
#include "daemon/repeated_time.h"
#include "daemon/rule_evaluator.h"
#include "daemon/systemd.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

SourcePlan agent_plan(const Config& config, const Arguments& arguments) {
    return {.capture = true,
            .remote = config.get<HubConfig>().urls.empty(),
            .local = true,
            .cgroup = arguments.value("cgroup")};
}

// With a hub, an agent whose disk is full or read-only can send from memory.
std::unique_ptr<SqliteStore> open_agent_store(const std::string& directory, const Config& config) {
    return config.get<HubConfig>().urls.empty() ? SqliteStore::open_for_writing(directory, product().catalog())
                                                : SqliteStore::open_when_possible(directory, product().catalog());
}

// Only one agent at a time can have a directory, so one that has the same in the same boot is the other's successor.
std::string sender_id(const std::string& directory) {
    struct stat place{};
    return ::stat(directory.c_str(), &place) != 0
               ? random_id()
               : fmt::format("{:016x}",
                             stable_hash(fmt::format("{} {} {}", Instant::now().boot_id, place.st_dev, place.st_ino)));
}

Seconds wait_for_next_second() {
    const auto now_ns = wall_ns();
    std::this_thread::sleep_for(std::chrono::nanoseconds(kNsPerSecond - now_ns % kNsPerSecond));
    return now_ns / kNsPerSecond + 1;
}

std::vector<Frame> vouching_within(std::vector<Frame> frames, TimeRange watched) {
    for (auto& frame : frames) {
        for (auto& interval : frame.coverage) {
            if (interval.problem.empty()) {
                interval.range = {std::max(interval.range.since, watched.since),
                                  std::min(interval.range.until, watched.until)};
            }
        }
        std::erase_if(frame.coverage, [](const Coverage& interval) { return interval.range.length() <= 0; });
    }
    return frames;
}

void wake_pusher(Pusher* pusher) {
    pusher->wake();
}

void hand_over(FrameWriter& writer, Pusher& pusher) {
    try {
        writer.flush();
    } catch (const Error& error) {
        if (!pusher.finish()) {
            throw Error(std::string(error.what()) + ": the last counts were not stored, and their time is a gap",
                        error.advice());
        }
        log_warning(std::string(error.what()) + ": only the hub has the last counts");
        return;
    }
    pusher.finish();
}

int run_agent(const Arguments& arguments) {
    // malloc_trim() cannot give back the top of a thread's own heap.
    ::mallopt(M_ARENA_MAX, 1);
    Signals signals;
    std::signal(SIGPIPE, SIG_IGN);
    const auto config = config_from(arguments);
    const auto host = host_from(arguments);
    const auto directory = data_directory_from(arguments);
    std::optional<SlowStart> slow_start(std::in_place);
    const auto store = open_agent_store(directory, config);
    Journal journal(*store, host, sender_id(directory), Instant::now());
    slow_start.reset();
    Pusher pusher(journal);
    auto first_hubs = pusher.hubs_of(config.get<HubConfig>());
    Ticker sources(product().source_makers(config, agent_plan(config, arguments)));
    RepeatedTime repeated_time(*store, host);
    FrameWriter writer([&](std::vector<Frame>& frames) {
        repeated_time.note(frames);
        journal.add(std::exchange(frames, {}), Instant::now());
        // After the attempt, so that a hub hears of its failure with the frames that it concerns.
        const Handle<Pusher, wake_pusher> afterwards(&pusher);
        journal.flush();
    });
    Maintenance maintenance(*store, config.get<StoreConfig>().retention);
    RuleEvaluator evaluator(*store, product().rules, config,
                            {host, [&](Frame frame) { writer.add({std::move(frame)}); }});
    std::optional<MetricsListener> metrics;
    if (arguments.has("listen")) {
        metrics.emplace(product(), arguments.value("listen"), config, *store,
                        [&](MetricsWriter& out) { evaluator.write_metrics(out); });
    }
    pusher.use(std::move(first_hubs));

    const auto take_frames = [&](std::vector<Frame> frames) {
        pusher.note_clock(frames);
        if (metrics) {
            metrics->count(frames);
        }
        writer.add(std::move(frames));
    };
    const auto reconfigure = [&](const Config& next) {
        auto hubs = pusher.hubs_of(next.get<HubConfig>());
        auto access = metrics ? metrics->check(next) : nullptr;
        evaluator.check(next);
        sources.reconfigure(next, product().source_makers(next, agent_plan(next, arguments)));
        maintenance.use(next.get<StoreConfig>().retention);
        pusher.use(std::move(hubs));
        evaluator.use(next);
        if (metrics) {
            metrics->use(next, std::move(access));
        }
    };
    // The seconds in which it starts and stops are watched only in part, so they are gaps. It says that it is ready
    // once the first has ended, and stops only after the running one has.
    const Seconds first_whole = wait_for_next_second();
    take_frames(vouching_within(sources.tick(), {first_whole, kAllTime.until}));
    log_info(fmt::format("ready: keeping the history of {} in {}", host, directory));
    run_until_stopped(signals, arguments, sources, {take_frames, reconfigure});
    const Seconds last_partial = wait_for_next_second();
    take_frames(sources.tick());
    take_frames(vouching_within(sources.tick(true), {0, last_partial}));
    evaluator.finish();
    hand_over(writer, pusher);
    return 0;
}

}  // namespace

Command agent_command() {
    return {.name = "agent",
            .summary = "Capture on this host and keep its history",
            .options = {config_option(),
                        data_option(),
                        cgroup_option(),
                        {"host", "NAME", "This host's name in the history (default: its host name)"},
                        {"listen", "ADDR:PORT", "Serve /metrics there, such as 127.0.0.1:9471"},
                        hub_option("Also send the history to this hub, and leave the switches to it")},
            .footer = "SIGHUP reloads the configuration; a bad one keeps the old.",
            .run = run_agent};
}

}  // namespace inquest
