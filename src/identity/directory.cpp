#include "identity/directory.h"

#include <sys/stat.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "identity/subordinate_uids.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxLookUpThreads = 8;
constexpr std::size_t kMaxNames = 65536;
constexpr std::int64_t kRetryUnknownNs = 30 * kNsPerSecond;
constexpr std::int64_t kRefreshKnownNs = 600 * kNsPerSecond;

}  // namespace

struct Directory::State {
    using Key = std::pair<std::string, std::string>;

    struct Entry {
        std::string name;
        std::int64_t due_ns = 0;
        bool asked = false;
    };

    LookUp look_up;
    std::mutex mutex;
    std::condition_variable idle;
    std::map<Key, Entry> entries;
    std::deque<Key> waiting;
    std::vector<LateName> late;
    std::size_t threads = 0;

    SubordinateUids subordinate_uids;
    std::unordered_map<std::uint32_t, std::string> range_owners;  // Of the uids asked for since the file changed.
    std::condition_variable closing;
    bool is_closed = false;

    void watch_subordinate_uids(const std::string& path) {
        std::tuple<ino_t, off_t, time_t, long> last_version;
        while (true) {
            struct stat file{};
            ::stat(path.c_str(), &file);
            const std::tuple version{file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
            if (std::exchange(last_version, version) != version) {
                use(SubordinateUids(try_read_file(path, 1 << 26).value_or("")));
            }
            std::unique_lock lock(mutex);
            if (closing.wait_for(lock, std::chrono::seconds(1), [&] { return is_closed; })) {
                return;
            }
        }
    }

    void use(SubordinateUids ranges) {
        const std::lock_guard lock(mutex);
        // A bare uid that was looked up before its range was known here has that range's owner for a name.
        std::erase_if(entries, [&](const auto& entry) {
            const auto uid = parse_number<std::uint32_t>(entry.first.second);
            return uid && !subordinate_uids.owner_of(*uid).empty();
        });
        subordinate_uids = std::move(ranges);
        range_owners.clear();
    }

    std::string provisional_user(std::uint32_t uid) {
        const std::lock_guard lock(mutex);
        if (range_owners.size() >= kMaxNames) {
            range_owners.clear();
        }
        const auto [place, is_new] = range_owners.try_emplace(uid);
        if (is_new) {
            place->second = subordinate_uids.owner_of(uid);
        }
        return std::to_string(uid) + (place->second.empty() ? "" : "/" + place->second);
    }

    void serve() {
        std::unique_lock lock(mutex);
        while (!waiting.empty()) {
            const Key key = std::move(waiting.front());
            waiting.pop_front();
            lock.unlock();
            const auto name = printable(look_up(key.first, key.second));
            lock.lock();
            Entry& entry = entries[key];
            if (!name.empty()) {
                if (entry.name.empty()) {
                    late.push_back({key.first, key.second, name});
                }
                entry.name = name;
            }
            entry.asked = false;
            entry.due_ns = monotonic_ns() + (name.empty() ? kRetryUnknownNs : kRefreshKnownNs);
        }
        --threads;
        idle.notify_all();
    }
};

Directory::Directory(LookUp look_up, std::string subuid_path) : state_(std::make_shared<State>()) {
    state_->look_up = std::move(look_up);
    std::thread([state = state_, path = std::move(subuid_path)] { state->watch_subordinate_uids(path); }).detach();
}

Directory::~Directory() {
    const std::lock_guard lock(state_->mutex);
    state_->is_closed = true;
    state_->closing.notify_all();
}

std::string Directory::user(std::uint32_t uid) {
    return name_of("user", state_->provisional_user(uid));
}

std::string Directory::groups(std::uint32_t uid) {
    const auto provisional = state_->provisional_user(uid);
    auto names = name_of(kGroupsField, provisional);
    return names == provisional ? "" : names;
}

std::string Directory::name_of(const std::string& field, const std::string& provisional) {
    const std::lock_guard lock(state_->mutex);
    if (state_->entries.size() >= kMaxNames) {
        std::erase_if(state_->entries, [](const auto& entry) { return !entry.second.asked; });
        if (state_->entries.size() >= kMaxNames) {
            return provisional;
        }
    }
    auto& entry = state_->entries[{field, provisional}];
    if (!entry.asked && monotonic_ns() >= entry.due_ns) {
        entry.asked = true;
        state_->waiting.emplace_back(field, provisional);
        // A thread for each, up to a limit, so that one slow name does not hold up the rest.
        if (state_->threads < kMaxLookUpThreads) {
            std::thread([state = state_] { state->serve(); }).detach();
            ++state_->threads;
        }
    }
    return entry.name.empty() ? provisional : entry.name;
}

std::vector<Directory::LateName> Directory::take_late_names() {
    const std::lock_guard lock(state_->mutex);
    return std::exchange(state_->late, {});
}

void Directory::settle() {
    std::unique_lock lock(state_->mutex);
    state_->idle.wait_for(lock, std::chrono::milliseconds(300), [&] { return state_->threads == 0; });
}

}  // namespace inquest
