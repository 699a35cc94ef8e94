#include "cli/retire_option.h"

#include <fmt/core.h>

#include "base/output.h"
#include "base/text.h"
#include "cli/options.h"
#include "cli/query_command.h"
#include "core/retirement.h"
#include "daemon/api/retiring.h"
#include "store/sqlite/files.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

void retire_in(const std::string& directory, const std::string& host) {
    const ActingAsOwner owner(directory);
    const auto store = SqliteStore::open_for_reading(directory, product().catalog());
    SqliteStore::leave_record(directory, retirement_of(*store, host, wall_seconds()));
}

void retire_hosts(const Arguments& arguments) {
    const auto config = config_from(arguments);
    for (const auto& host : arguments.options.at("retire")) {
        if (means_hub(arguments, config)) {
            retire_at_hubs(config.get<HubConfig>(), host);
        } else {
            retire_in(data_directory_from(arguments), host);
        }
        if (!arguments.has("json") && !arguments.has("csv")) {
            print_output(fmt::format("{} is retired. Its history is kept, and its silence is no longer a gap.\n",
                                     printable(host)));
        }
    }
}

}  // namespace

Command with_retire_option(Command command) {
    command.options.push_back({"retire", "NAME", "Stop expecting this host, until it reports again", true});
    command.run = [list = command.run](const Arguments& arguments) {
        if (!arguments.has("retire")) {
            return list(arguments);
        }
        retire_hosts(arguments);
        return arguments.has("json") || arguments.has("csv") ? list(arguments) : 0;
    };
    return command;
}

}  // namespace inquest
