// Turns what the probe reports into the keys of the storage datasets.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "io/nfs/nfs_abi.h"

namespace inquest {

// Also for the holds of nfs_abi.h.
std::string nfs_error_name(unsigned error);

// One name for an operation whatever the protocol's version: READ_PLUS is "read".
std::string operation_name(std::string_view kernel_name);

// The owners and paths behind the numbers in a row's subject.
class Subjects {
public:
    struct Subject {
        std::optional<owner> who;  // Nothing if the request began before the probe and carries no credentials.
        std::string mount;
        std::string file;
        std::uint64_t file_bytes = 0;
    };

    // An nfs_name_event and its path.
    void learn(std::span<const char> event);

    Subject find(std::uint64_t subject);

    // Forgets the numbers that no row has used of late. A request in flight uses its numbers in every tick.
    void finish_tick();

private:
    struct Name {
        nfs_name_event head;
        std::string path;
        std::uint64_t used_in_tick;
    };

    const Name* use(std::uint32_t number);

    std::unordered_map<std::uint32_t, Name> names_;
    std::uint64_t tick_ = 0;
};

}  // namespace inquest
