// backup, restore and expire: commands on a store that its agent or hub may be writing meanwhile.
#include <algorithm>
#include <filesystem>
#include <thread>

#include <fmt/core.h>

#include "base/output.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "store/clickhouse/clickhouse_store.h"
#include "store/retention/enforcer.h"
#include "store/sqlite/backup.h"
#include "store/sqlite/files.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

// A daemon looks every five seconds, unless it is in the middle of long work.
constexpr Seconds kLongestWaitForDaemon = 2 * kMinute;

CommandOption store_directory_option() {
    return {"data", "DIR",
            fmt::format("The directory of the history (default: {} or {}, whichever has one)", kDefaultHubDirectory,
                        data_directory_from({}))};
}

std::string store_directory_from(const Arguments& arguments) {
    if (arguments.has("data")) {
        return arguments.value("data");
    }
    // A directory that this user may not look into counts as having one.
    const auto has_store = [](const std::string& directory) {
        std::error_code failure;
        return std::filesystem::exists(store_path(directory), failure) || failure;
    };
    const auto agents = data_directory_from(arguments);
    if (has_store(agents) == has_store(kDefaultHubDirectory)) {
        throw bad_input(has_store(agents) ? fmt::format("both {} and {} have a store", kDefaultHubDirectory, agents)
                                          : fmt::format("neither {} nor {} has a store", kDefaultHubDirectory, agents),
                        "choose the directory with --data");
    }
    return has_store(agents) ? agents : kDefaultHubDirectory;
}

// An agent's store is in SQLite whatever the configuration says.
bool means_clickhouse(const Arguments& arguments, const Config& config) {
    return !config.get<StoreConfig>().clickhouse.urls.empty() && !arguments.has("data");
}

std::string sqlite_directory_from(const Arguments& arguments) {
    if (means_clickhouse(arguments, config_from(arguments))) {
        throw bad_input("the hubs keep their history in ClickHouse, which has its own tools for backups",
                        "see the manual's page on backups; for an agent's store, give its directory with --data");
    }
    return store_directory_from(arguments);
}

bool wait_for_daemon(const std::function<bool()>& has_done_it) {
    for (const auto deadline_ns = monotonic_ns() + kLongestWaitForDaemon * kNsPerSecond; !has_done_it();) {
        if (monotonic_ns() > deadline_ns) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
    return true;
}

std::string describe_span(const History& history) {
    TimeRange span{kAllTime.until, 0};
    for (const auto& interval : history.coverage(kAllTime)) {
        if (interval.problem.empty()) {
            span = {std::min(span.since, interval.range.since), std::max(span.until, interval.range.until)};
        }
    }
    return span.length() > 0
               ? fmt::format("history from {} to {}", format_local_time(span.since), format_local_time(span.until))
               : "no history";
}

int run_backup(const Arguments& arguments) {
    const auto directory = sqlite_directory_from(arguments);
    const auto store = SqliteStore::open_for_reading(directory, product().catalog());
    const auto& file = arguments.subject;
    if (std::error_code absent; std::filesystem::equivalent(file, store_path(directory), absent)) {
        throw bad_input(file + " is the store itself", "choose another file");
    }
    const auto span = describe_span(*store);
    write_output_through(file, [&](const std::string& path) { store->copy_to(path); });
    print_output(fmt::format("Wrote {} ({}), with {}.\n", printable(file),
                             format_bytes(static_cast<double>(std::filesystem::file_size(file))), span));
    return 0;
}

int run_restore(const Arguments& arguments) {
    const auto directory = sqlite_directory_from(arguments);
    const bool had_store = ::access(store_path(directory).c_str(), F_OK) == 0;
    try_lock_directory(directory);  // Makes the directory, or says why it cannot be written.
    const auto set_aside_before = stores_set_aside(directory);
    stage_restore(arguments.subject, directory);
    const ActingAsOwner owner(directory);
    const bool is_installed = wait_for_daemon([&] {
        if (const auto lock = try_lock_directory(directory); lock && has_staged_restore(directory)) {
            install_staged_restore(directory);
        }
        return !has_staged_restore(directory);
    });
    if (!is_installed) {
        throw Error(fmt::format("the agent or hub that has {} has not taken the backup yet", directory),
                    "restart it, and it will");
    }
    auto text = fmt::format("Restored {} into {}. Agents send again what they hold of the time since the backup.\n",
                            printable(arguments.subject), printable(directory));
    if (!had_store) {
        text += "There was no store there before. If that is a surprise, check the name of the directory.\n";
    }
    for (const auto& aside : stores_set_aside(directory)) {
        if (std::ranges::count(set_aside_before, aside) == 0) {
            text += fmt::format("The earlier store is kept for now in {}.\n", printable(aside));
        }
    }
    print_output(text);
    return 0;
}

// The store's daemon may have run with another file than the default one, which this command would then apply.
Confirmation next_confirmation(const DurableStore& store, const Retention& retention, const Arguments& arguments) {
    const auto state = RetentionState::read(store);
    const bool is_known = state && (same_retention(state->applied, retention) ||
                                    (state->pending && same_retention(state->pending->retention, retention)));
    if (!is_known && !arguments.has("config")) {
        throw bad_input("the store has not run with the retention of the default configuration; nothing was deleted",
                        "give the configuration to apply with --config");
    }
    return {Confirmation::read(store).value_or(Confirmation{}).serial + 1, wall_seconds(), retention};
}

bool is_carried_out(const DurableStore& store, const Confirmation& confirmation) {
    const auto state = RetentionState::read(store);
    return state && state->confirmed >= confirmation.serial;
}

bool expire_in_sqlite(const Arguments& arguments, const Retention& retention) {
    const auto directory = store_directory_from(arguments);
    const ActingAsOwner owner(directory);
    const auto reader = SqliteStore::open_for_reading(directory, product().catalog());
    const auto confirmation = next_confirmation(*reader, retention, arguments);
    SqliteStore::leave_record(directory, confirmation.record());
    return wait_for_daemon([&] {
        if (const bool is_free = static_cast<bool>(try_lock_directory(directory)); is_free) {
            const auto store = SqliteStore::open_for_writing(directory, product().catalog());
            for (RetentionEnforcer enforcer(*store); !enforcer.step(retention, Instant::now());) {
            }
        }
        return is_carried_out(*reader, confirmation);
    });
}

bool expire_in_clickhouse(const Arguments& arguments, const StoreConfig& config) {
    ClickHouseStore store(config.clickhouse, product().catalog(), std::nullopt);
    const auto confirmation = next_confirmation(store, config.retention, arguments);
    store.put(std::array{confirmation.record()});
    return wait_for_daemon([&] { return is_carried_out(store, confirmation); });
}

int run_expire(const Arguments& arguments) {
    const auto config = config_from(arguments);
    const auto& retention = config.get<StoreConfig>().retention;
    const bool is_clickhouse = means_clickhouse(arguments, config);
    const bool is_done = is_clickhouse ? expire_in_clickhouse(arguments, config.get<StoreConfig>())
                                       : expire_in_sqlite(arguments, retention);
    if (!is_done) {
        throw Error("the agent or hub has not applied this retention yet",
                    "it must run with the same [store] settings: reload it within the hour, and it will");
    }
    const auto before = [](Seconds keep) { return format_local_time(std::max<Seconds>(wall_seconds() - keep, 0)); };
    print_output(fmt::format("{}: seconds are kept from {}, minutes from {} and hours from {}.\n",
                             is_clickhouse
                                 ? "The leading hub applies the retention as soon as it has ended its present work"
                                 : "The retention applies now",
                             before(retention.seconds), before(retention.minutes), before(retention.hours)));
    return 0;
}

}  // namespace

Command backup_command() {
    return {.name = "backup",
            .summary = "Copy an agent's or a hub's history to one file, while it runs",
            .subject = "FILE",
            .options = {config_option(), store_directory_option()},
            .run = run_backup};
}

Command restore_command() {
    return {.name = "restore",
            .summary = "Put a backup in place of an agent's or a hub's history",
            .subject = "FILE",
            .options = {config_option(), store_directory_option()},
            .footer = "The agent or hub may be running. The earlier store is set aside in its directory.",
            .run = run_restore};
}

Command expire_command() {
    return {
        .name = "expire",
        .summary = "Delete at once the history that the configured retention does not keep",
        .options = {config_option(), store_directory_option()},
        .footer = "Without this, a shorter retention waits a day. It goes by this host's clock, and cannot be undone.",
        .run = run_expire};
}

}  // namespace inquest
