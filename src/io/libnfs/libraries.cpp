#include "io/libnfs/libraries.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstring>
#include <future>
#include <mutex>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "identity/running_program.h"
#include "loads.skel.h"

namespace inquest {
namespace {

constexpr std::string_view kAnyVersion = "/libnfs.so";
constexpr std::string_view kKnownVersion = "libnfs.so.13";
constexpr std::string_view kIsOff = "set [capture] libnfs = true";
constexpr std::size_t kMostLibraries = 256;
constexpr std::size_t kMostMapBytes = 16'000'000;
constexpr std::chrono::seconds kWaitForRunningProcesses{2};

// Hooked before any process maps them, so that no first call is missed.
constexpr std::array kInstalledIn{"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib",
                                  "/usr/local/lib"};

struct Mapping {
    std::string path;  // As the process sees it.
    std::string link;  // It leads to the file also in a container, and after an upgrade has replaced it.
};

std::optional<Mapping> libnfs_in(int pid) {
    const auto maps = try_read_file(fmt::format("/proc/{}/maps", pid), kMostMapBytes).value_or("");
    const auto at = maps.find(kAnyVersion);
    if (at == std::string::npos) {
        return std::nullopt;
    }
    const auto start = maps.rfind('\n', at) + 1;
    const auto line = std::string_view(maps).substr(start, maps.find('\n', at) - start);
    return Mapping{printable(line.substr(line.find('/'))),
                   fmt::format("/proc/{}/map_files/{}", pid, line.substr(0, line.find(' ')))};
}

}  // namespace

class Libraries::Finder {
public:
    Finder(std::string protocol, std::string cgroup, bool hooks)
        : protocol_(std::move(protocol)), cgroup_(std::move(cgroup)), hooks_(hooks) {
        loads_ = load_skeleton<loads_bpf>(
            "libnfs", [&](loads_bpf& probe) { probe.rodata->watches_whole_host = cgroup_.empty(); });
        confine(loads_->maps.watched_cgroup, cgroup_);
        const auto keep = [](void* pids, void* data, std::size_t) noexcept {
            static_cast<std::set<int>*>(pids)->insert(*static_cast<int*>(data));
            return 0;
        };
        events_.reset(ring_buffer__new(bpf_map__fd(loads_->maps.loaders), keep, &loaders_, nullptr));
        if (!events_) {
            throw bpf_error("read the libnfs probe's events", errno);
        }
        link_ = attach(loads_->progs.map_file);
        for (const auto* directory : kInstalledIn) {
            const auto path = fmt::format("{}/{}", directory, kKnownVersion);
            if (Library* library = library_at({path, "/proc/1/root" + path})) {
                library->is_installed = true;
            }
        }
    }

    void find_running() {
        std::ranges::for_each(pids_in(cgroup_), [&](int pid) { note_user(pid); });
        publish_problem();
    }

    void follow_new_processes() {
        constexpr int kPollMs = 1000;
        while (!is_stopping) {
            ring_buffer__poll(events_.get(), kPollMs);
            for (const int pid : std::exchange(loaders_, {})) {
                if (note_user(pid, true)) {
                    const std::lock_guard lock(mutex_);
                    passing_problem_ = "a process began to use another copy of libnfs just before that was found";
                }
            }
            for (auto& [file, library] : libraries_) {
                std::erase_if(library.users,
                              [](int pid) { return ::access(fmt::format("/proc/{}", pid).c_str(), F_OK) != 0; });
            }
            publish_problem();
            // A hook keeps its file, and so a container's file system, in use.
            std::erase_if(libraries_,
                          [](const auto& entry) { return !entry.second.is_installed && entry.second.users.empty(); });
        }
    }

    std::string take_problem() {
        const std::lock_guard lock(mutex_);
        const auto passing = std::exchange(passing_problem_, {});
        return lasting_problem_.empty() ? passing : lasting_problem_;
    }

    std::atomic<bool> is_stopping = false;
    std::atomic<LibnfsProbe*> loaded_probe = nullptr;

private:
    struct Library {
        std::vector<BpfLink> links;
        std::string problem;
        std::set<int> users;
        bool is_installed = false;
    };

    // Throws the reason if it cannot be watched.
    std::vector<BpfLink> hook(const Mapping& mapping, const Fd& file, const struct stat& status) {
        const auto name = mapping.path.substr(mapping.path.rfind('/') + 1);
        if (name != kKnownVersion && !name.starts_with(std::string(kKnownVersion) + ".")) {
            throw Error(fmt::format("only the version {} is understood", kKnownVersion));
        }
        if (!hooks_) {
            throw Error(std::string(kIsOff));
        }
        // The agent would parse whatever a user had put there.
        if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
            throw Error("others than root may change that file");
        }
        if (libraries_.size() > kMostLibraries) {
            throw Error("there are too many copies of it");
        }
        if (!probe_) {
            loaded_probe = &probe_.emplace(protocol_, cgroup_);
        }
        return probe_->hook(fmt::format("/proc/self/fd/{}", file.get()));
    }

    Library* library_at(const Mapping& mapping) {
        const Fd file(::open(mapping.link.c_str(), O_PATH | O_CLOEXEC));
        struct stat status{};
        if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
            return nullptr;
        }
        const auto [entry, is_new] = libraries_.try_emplace({status.st_dev, status.st_ino});
        try {
            if (is_new) {
                entry->second.links = hook(mapping, file, status);
            }
        } catch (const Error& error) {
            entry->second.problem =
                fmt::format("a process uses {}, which is not watched: {}", mapping.path, error.what());
        }
        return &entry->second;
    }

    // Returns whether the process may have made calls unseen.
    bool note_user(int pid, bool is_loader = false) {
        const auto known = libraries_.size();
        const auto mapping = libnfs_in(pid);
        Library* library = mapping ? library_at(*mapping) : nullptr;
        if (library != nullptr) {
            library->users.insert(pid);
            const std::lock_guard lock(mutex_);
            passing_problem_ = library->problem.empty() ? passing_problem_ : library->problem;
        } else if (!hooks_ && is_loader) {
            const std::lock_guard lock(mutex_);
            passing_problem_ = fmt::format("a process used libnfs, which is not watched: {}", kIsOff);
        } else if (const int code = errno; mapping && code != ENOENT && code != ESRCH) {
            const auto problem = system_error("open " + mapping->path, code);
            Library& unread = libraries_[{}];
            unread.problem = problem.what();
            unread.users.insert(pid);
        }
        return libraries_.size() > known && library != nullptr && library->problem.empty();
    }

    void publish_problem() {
        const std::lock_guard lock(mutex_);
        lasting_problem_.clear();
        for (const auto& [file, library] : libraries_) {
            lasting_problem_ = library.users.empty() || library.problem.empty() ? lasting_problem_ : library.problem;
        }
    }

    std::string protocol_;
    std::string cgroup_;
    bool hooks_;
    Skeleton<loads_bpf> loads_;
    Handle<ring_buffer, ring_buffer__free> events_;
    BpfLink link_;
    std::set<int> loaders_;
    std::optional<LibnfsProbe> probe_;
    std::map<std::pair<dev_t, ino_t>, Library> libraries_;

    std::mutex mutex_;
    std::string lasting_problem_ = "the running processes have not all been searched for libnfs";
    std::string passing_problem_;
};

Libraries::Libraries(const std::string& protocol, const std::string& cgroup, bool hooks)
    : finder_(std::make_shared<Finder>(protocol, cgroup, hooks)) {
    std::packaged_task<void()> search([finder = finder_.get()] { finder->find_running(); });
    const auto searched = search.get_future();
    std::thread([finder = finder_, first = std::move(search)]() mutable {
        first();
        finder->follow_new_processes();
    }).detach();
    searched.wait_for(kWaitForRunningProcesses);
}

Libraries::~Libraries() {
    finder_->is_stopping = true;
}

LibnfsProbe* Libraries::probe() const {
    return finder_->loaded_probe;
}

std::string Libraries::take_problem() {
    return finder_->take_problem();
}

}  // namespace inquest
