#include "cli/daemon.h"

#include "base/text.h"
#include "cli/options.h"
#include "daemon/systemd.h"

namespace inquest {

void run_until_stopped(Signals& signals, const Arguments& arguments, Ticker& sources, const DaemonSteps& steps) {
    tell_systemd("READY=1");
    std::uint64_t ticks = 0;
    for (auto event = sources.wait(signals); event != Signals::Event::stop; event = sources.wait(signals)) {
        if (event == Signals::Event::timeout) {
            steps.take_frames(sources.tick());
            if (constexpr int kTicksBetweenFeeds = 5; ticks++ % kTicksBetweenFeeds == 0 && !steps.is_stuck()) {
                tell_systemd("WATCHDOG=1");
            }
            continue;
        }
        try {
            steps.reconfigure(config_from(arguments));
            log_info("reloaded the configuration");
            tell_systemd("STATUS=");
        } catch (const std::exception& error) {
            log_error(error);
            log_warning("keeping the old configuration");
            tell_systemd("STATUS=keeping the old configuration: " + printable(error.what()));
        }
    }
}

}  // namespace inquest
