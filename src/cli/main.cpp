#include <csignal>

#include "base/error.h"
#include "base/log.h"
#include "cli/commands.h"

int main(int argc, char** argv) {
    using namespace inquest;
    // A write past a limit on file size then fails like one to a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        const auto commands = all_commands();
        const auto call = parse_arguments(commands, {argv + 1, argv + argc});
        return call ? call->command->run(call->arguments) : 0;
    } catch (const std::exception& error) {
        set_log_muted(false);
        log_error(error);
        const auto* ours = dynamic_cast<const Error*>(&error);
        return ours != nullptr && ours->is_bad_input() ? 2 : 1;
    }
}
