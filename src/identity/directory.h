#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "identity/look_up.h"

namespace inquest {

// Whether a user or a job is one of the texts that a Directory gives until it has the name.
inline bool is_provisional(std::string_view field, std::string_view text) {
    const auto slash = text.find('/');
    if (field == "job") {
        return text.starts_with(slash == std::string_view::npos ? "pod:" : "vm:");
    }
    const auto uid = text.substr(0, slash);
    return field == "user" && !uid.empty() && uid.find_first_not_of("0123456789") == std::string_view::npos;
}

// Names that take a look-up which may hang: those of users, pods and libvirt's domains. Asking never waits. Until the
// name is there, the answer is a provisional text that stands for this name alone, so that queries can replace it.
class Directory {
public:
    struct LateName {
        std::string field;  // "user", "job" or "groups".
        std::string provisional;
        std::string name;
    };

    // Gives the name for a field's provisional text, or the empty text. Runs on other threads.
    using LookUp = std::function<std::string(const std::string& field, const std::string& provisional)>;

    explicit Directory(LookUp look_up = look_up_on_this_host, std::string subuid_path = kSubordinateUidsPath);
    Directory(const Directory&) = delete;
    Directory& operator=(const Directory&) = delete;
    ~Directory();

    // The provisional text is the uid, or "UID/OWNER" for a subordinate uid, whose range may change hands.
    std::string user(std::uint32_t uid);

    // With colons between them, and the primary one first. Empty until they are known.
    std::string groups(std::uint32_t uid);

    // "pod:UID" becomes "pod:NAMESPACE/NAME", and "vm:ID/NAME" the name that virsh shows. Others stay as they are.
    std::string job(const std::string& job) { return is_provisional("job", job) ? name_of("job", job) : job; }

    // Names found since the last call for which a provisional answer was given.
    std::vector<LateName> take_late_names();

    // Gives look-ups under way a moment to end, before the process does.
    void settle();

private:
    struct State;

    std::string name_of(const std::string& field, const std::string& provisional);

    // Shared with the threads, which are never joined: one may be stuck in a directory for good.
    std::shared_ptr<State> state_;
};

}  // namespace inquest
