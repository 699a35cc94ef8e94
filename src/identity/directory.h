#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace inquest {

// Names that take a look-up which may hang: users through NSS, and pods from the kubelet's log directories.
// Asking never waits. Until the name is there, the answer is the number or the id itself.
class Directory {
public:
    struct LateName {
        std::string field;  // "user" or "job".
        std::string provisional;
        std::string name;
    };

    // Gives the name for a field's provisional text, or the empty text. Runs on other threads.
    using LookUp = std::function<std::string(const std::string& field, const std::string& provisional)>;

    explicit Directory(LookUp look_up = look_up_on_this_host);

    std::string user(std::uint32_t uid) { return name_of("user", std::to_string(uid)); }

    // "pod:UID" becomes "pod:NAMESPACE/NAME"; other jobs stay as they are.
    std::string job(const std::string& job) { return job.starts_with("pod:") ? name_of("job", job) : job; }

    // Names found since the last call for which a provisional answer was given.
    std::vector<LateName> take_late_names();

    // Gives look-ups under way a moment to end, before the process does.
    void settle();

    static std::string look_up_on_this_host(const std::string& field, const std::string& provisional);

private:
    struct State;

    std::string name_of(const std::string& field, const std::string& provisional);

    // Shared with the threads, which are never joined: one may be stuck in a directory for good.
    std::shared_ptr<State> state_;
};

// The name of the pod with this UID, from directories named NAMESPACE_NAME_UID. Empty if there is none.
std::string pod_name(const std::string& log_directory, std::string_view uid);

}  // namespace inquest
