#include <set>

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "store/clickhouse/importer.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

constexpr std::int64_t kTellProgressEveryNs = 10 * kNsPerSecond;

int run_import(const Arguments& arguments) {
    const auto config = config_from(arguments).get<StoreConfig>();
    if (config.clickhouse.urls.empty()) {
        throw bad_input("the configuration names no ClickHouse to import into", "set [store] clickhouse");
    }
    const auto directory = arguments.value("data", kDefaultHubDirectory);
    const auto store_id = SqliteStore::open_for_reading(directory, product().catalog())->id();
    // As its writer, so that no hub changes it meanwhile.
    const auto source = SqliteStore::open_for_writing(directory, product().catalog());
    clickhouse::Importer importer(config.clickhouse, product().catalog(), store_id, source->coverage(kAllTime));

    std::set<std::string> hosts;
    std::uint64_t rows = 0;
    auto tell_at_ns = monotonic_ns() + kTellProgressEveryNs;
    auto contents = source->export_contents([&](const std::string& host, const NumberedFrame& numbered) {
        importer.add(host, numbered);
        hosts.insert(host);
        rows += numbered.frame.data.front().size();
        if (monotonic_ns() >= tell_at_ns) {
            tell_at_ns += kTellProgressEveryNs;
            log_info(fmt::format("{} rows so far, at {}", rows, format_time(numbered.frame.start)));
        }
    });
    importer.finish(contents.coverage, std::move(contents.records), contents.horizons, contents.last_numbers);
    print_output(fmt::format("Imported {} of {}. {} is as it was, and no longer needed.\n", counted(rows, "row"),
                             counted(hosts.size(), "host"), printable(directory)));
    return 0;
}

}  // namespace

Command import_command() {
    return {.name = "import",
            .summary = "Copy a SQLite hub's history into the ClickHouse of [store]",
            .options = {config_option(),
                        {"data", "DIR", fmt::format("The hub's directory (default {})", kDefaultHubDirectory)}},
            .footer =
                "Stop the hub, import, then start the hubs on ClickHouse; agents keep their history meanwhile.\n"
                "An import that was cut off can be run again.",
            .run = run_import};
}

}  // namespace inquest
