#include "identity/directory.h"

#include <pwd.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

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

Directory::Directory(LookUp look_up) : state_(std::make_shared<State>()) {
    state_->look_up = std::move(look_up);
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

std::string Directory::look_up_on_this_host(const std::string& field, const std::string& provisional) {
    if (field == "job") {
        return pod_name("/var/log/pods", provisional.substr(provisional.find(':') + 1));
    }
    passwd entry{};
    passwd* found = nullptr;
    std::vector<char> buffer(16384);
    ::getpwuid_r(parse_number<uid_t>(provisional).value_or(-1), &entry, buffer.data(), buffer.size(), &found);
    return found != nullptr ? found->pw_name : "";
}

std::string pod_name(const std::string& log_directory, std::string_view uid) {
    for (const auto& directory : list_directory(log_directory)) {
        if (const auto parts = split(directory, '_'); parts.size() == 3 && parts[2] == uid) {
            return "pod:" + std::string(parts[0]) + "/" + std::string(parts[1]);
        }
    }
    return "";
}

}  // namespace inquest
