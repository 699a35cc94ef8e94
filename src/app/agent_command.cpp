#include <fmt/core.h>

#include "app/commands.h"
#include "app/frame_writer.h"
#include "app/options.h"
#include "app/sources.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

int run_agent(const Arguments& arguments) {
    Signals signals;
    std::signal(SIGPIPE, SIG_IGN);
    const auto config = config_from(arguments);
    const auto host = host_from(arguments);
    const auto folder = data_folder_from(arguments);
    const auto store = SqliteStore::open_for_writing(folder, config.store.retention);
    auto ticker =
        make_ticker(config, {.capture = true, .switches = true, .services = true, .cgroup = arguments.value("cgroup")});
    FrameWriter writer(*store, [&](std::span<const Frame> frames) { store->add(host, frames); });
    log_info(fmt::format("ready: keeping the history of {} in {}", host, folder));

    for (auto event = ticker.wait(signals); event != Signals::Event::stop; event = ticker.wait(signals)) {
        if (event == Signals::Event::timeout) {
            writer.add(ticker.tick());
        }
    }
    writer.add(ticker.tick(true));
    writer.flush();
    return 0;
}

}  // namespace

Command agent_command() {
    return {.name = "agent",
            .summary = "Capture on this host and keep its history",
            .options = {config_option(),
                        data_option(),
                        cgroup_option(),
                        {"host", "NAME", "This host's name in the history (default: its host name)"}},
            .run = run_agent};
}

}  // namespace inquest
