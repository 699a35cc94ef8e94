#pragma once

#include <array>
#include <map>
#include <string>

#include "io/remote/requests.h"

namespace inquest {

// Files on a server that loop devices stand on. Their requests count once, as the file's, and belong to those who used
// the device. Only the ticking thread uses it.
class BackingFiles {
public:
    // The one that this process's sources share.
    static BackingFiles& shared();

    // Requests to the device on `file`.
    void note_use(const std::string& file, const Requests& requests, Seconds now);

    // Divides the requests that loop devices made among those users. No total changes.
    void hand_over(std::vector<Requests>& all, Seconds now);

private:
    struct User {
        OwnerName who;
        std::uint64_t owed_bytes = 0;  // Asked of the device, and not yet seen at the file.
        Seconds seen_at = 0;
    };

    using Users = std::map<std::array<std::string, 4>, User>;

    // By the file, and whether they write.
    std::map<std::pair<std::string, bool>, Users> files_;
};

}  // namespace inquest
