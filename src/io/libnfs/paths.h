#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace inquest {

// The paths on their servers of the handles that clients have asked for, from MNT, LOOKUP, CREATE and MKDIR of NFS 3.
class HandlePaths {
public:
    struct Path {
        std::string mount;  // The export.
        std::string file;
    };

    void note_call(std::uint64_t call, bool is_mount, std::string_view arguments);
    void note_reply(std::uint64_t call, std::string_view results);

    // One that was looked up before the agent started is "(handle)" and its hash.
    Path find(std::uint64_t hash);

    static std::uint64_t hash_of(std::string_view handle);

private:
    void remember(std::uint64_t hash, const Path& path);

    std::unordered_map<std::uint64_t, Path> calls_;
    std::unordered_map<std::uint64_t, Path> recent_;
    std::unordered_map<std::uint64_t, Path> older_;
};

}  // namespace inquest
