// An agent and a hub from the product's own parts, with a clock, a disk and a network that the caller commands.
#pragma once

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "core/health_data.h"
#include "daemon/api/receiver.h"
#include "daemon/push/outbox.h"
#include "store/retention/enforcer.h"

namespace inquest::lab {

constexpr TimeRange kEver{0, round_down(kAllTime.until, kHour)};

struct Machine {
    // Runs `work` with this machine's disk. What fails on a full one is the machine's own affair.
    void with_disk(const std::function<void()>& work) const {
        const auto limit_files = [](rlim_t bytes) {
            const rlimit limit{bytes, RLIM_INFINITY};
            ::setrlimit(RLIMIT_FSIZE, &limit);
        };
        std::signal(SIGXFSZ, SIG_IGN);
        limit_files(disk_is_full ? 0 : RLIM_INFINITY);
        try {
            work();
        } catch (const UnwritableStore&) {
            if (!disk_is_full) {
                throw;
            }
        }
        limit_files(RLIM_INFINITY);
    }

    Instant at(Seconds now) const {
        return {(now + clock_ahead) * kNsPerSecond, (now - booted) * kNsPerSecond, directory + std::to_string(boots)};
    }

    void reboot(Seconds now) {
        booted = now;
        ++boots;
    }

    void maintain(Seconds now) {
        with_disk([&] {
            while (enforcer && !enforcer->step(retention, at(now))) {
            }
        });
    }

    // As a snapshot of the disk would have them.
    static void copy_files(const std::string& from, const std::string& to) {
        std::filesystem::remove_all(to);
        std::filesystem::create_directory(to);
        for (const char* name : {"/history.db", "/history.db-wal"}) {
            if (std::filesystem::exists(from + name)) {
                std::filesystem::copy_file(from + name, to + name);
            }
        }
    }

    // The counts by their names.
    std::map<std::string, std::uint64_t> holdings() const {
        const auto rows = store->scan({&losses::dataset(), kEver, {"what"}, {{"source", {"test"}}}}).rows();
        std::map<std::string, std::uint64_t> found;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            found[std::string(rows.key(row, 0))] = rows.value(row, 0);
        }
        return found;
    }

    std::string directory;
    Retention retention;
    Seconds clock_ahead = 0;
    Seconds booted = 0;
    int boots = 0;
    bool disk_is_full = false;
    bool is_cut_off = false;
    std::unique_ptr<SqliteStore> store;
    std::optional<RetentionEnforcer> enforcer;
};

struct Hub : Machine {
    void start(Seconds now) {
        kill();
        with_disk([&] {
            store = SqliteStore::open_for_writing(directory, {});
            enforcer.emplace(*store);
            const auto ignore = [](const std::string&, const Frame&) {};
            receiver.emplace(*store, Catalog(), Receiver::Observers{ignore, ignore}, 1);
        });
        maintain(now);
    }

    void kill() {
        receiver.reset();
        enforcer.reset();
        store.reset();
    }

    // Through the bytes of the protocol.
    std::optional<Receipt::State> receive(const std::string& batch, const std::string& address, Seconds now) {
        std::optional<Receipt::State> state;
        if (receiver && !is_cut_off) {
            with_disk([&] { state = Receipt::decode(receiver->receive(batch, address, at(now)).encode()).state; });
        }
        return state;
    }

    std::optional<Receiver> receiver;
};

struct Agent : Machine {
    void start(Seconds now, std::size_t hubs) {
        kill();
        with_disk([&] {
            store = SqliteStore::open_when_possible(directory, {});
            journal.emplace(*store, host, at(now).boot_id, at(now));
            enforcer.emplace(*store);
        });
        for (; hubs > 0; --hubs) {
            outboxes.emplace_back(*journal);
        }
    }

    void kill() {
        outboxes.clear();
        journal.reset();
        enforcer.reset();
        store.reset();
    }

    std::string host;
    Seconds resolution = 1;
    std::optional<Journal> journal;
    std::vector<Outbox> outboxes;  // One for each hub.
};

}  // namespace inquest::lab
