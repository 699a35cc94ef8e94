#include <malloc.h>

#include <fmt/core.h>

#include "app/commands.h"
#include "app/daemon.h"
#include "app/frame_writer.h"
#include "app/lookout.h"
#include "app/metrics_listener.h"
#include "app/options.h"
#include "app/seams.h"
#include "outputs/push/pusher.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

SourcePlan agent_plan(const Config& config, const Arguments& arguments) {
    return {
        .capture = true, .switches = config.hub.urls.empty(), .services = true, .cgroup = arguments.value("cgroup")};
}

int run_agent(const Arguments& arguments) {
    // malloc_trim() cannot give back the top of a thread's own heap.
    ::mallopt(M_ARENA_MAX, 1);
    Signals signals;
    std::signal(SIGPIPE, SIG_IGN);
    const auto config = config_from(arguments);
    const auto host = host_from(arguments);
    const auto folder = data_folder_from(arguments);
    const auto store = SqliteStore::open_for_writing(folder, config.store.retention);
    Pusher pusher(*store, host);
    auto first_link = pusher.link_for(config.hub);
    std::optional<MetricsListener> metrics;
    if (arguments.has("listen")) {
        metrics.emplace(arguments.value("listen"), config, *store);
    }
    RunningSources sources(config, agent_plan(config, arguments));
    Seams seams(*store, host);
    FrameWriter writer(*store, [&](std::span<const Frame> frames) {
        seams.note(frames, [&](const Frame& note) { store->add(host, {&note, 1}); });
        store->add(host, frames);
        pusher.wake();
    });
    Lookout lookout(*store, config, {host, [&](Frame frame) { writer.add({std::move(frame)}); }});
    pusher.use(std::move(first_link));
    log_info(fmt::format("ready: keeping the history of {} in {}", host, folder));

    const auto take_frames = [&](std::vector<Frame> frames) {
        pusher.note_clock(frames);
        if (metrics) {
            metrics->count(frames);
        }
        writer.add(std::move(frames));
    };
    const auto reconfigure = [&](const Config& next) {
        auto link = pusher.link_for(next.hub);
        auto access = metrics ? metrics->check(next) : nullptr;
        lookout.check(next);
        sources.reconfigure(next, agent_plan(next, arguments));
        store->set_retention(next.store.retention);
        pusher.use(std::move(link));
        lookout.use(next);
        if (metrics) {
            metrics->use(next, std::move(access));
        }
    };
    run_until_stopped(signals, arguments, sources, {take_frames, reconfigure});
    lookout.finish();
    writer.flush();
    pusher.finish();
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
