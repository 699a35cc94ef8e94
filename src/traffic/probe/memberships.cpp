#include "traffic/probe/memberships.h"

#include <cstring>
#include <fstream>
#include <iterator>

#include <fmt/format.h>

#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// The groups of this network namespace are among these words.
std::set<std::string> words_of_group_lists() {
    std::set<std::string> words;
    for (const char* path : {"/proc/thread-self/net/igmp", "/proc/thread-self/net/igmp6"}) {
        std::ifstream file(path);
        words.insert(std::istream_iterator<std::string>(file), {});
    }
    return words;
}

std::string as_listed(const Address& group) {
    std::uint32_t word = 0;
    std::memcpy(&word, &group.bytes[12], sizeof word);
    return group.is_v4() ? fmt::format("{:08X}", word) : fmt::format("{:02x}", fmt::join(group.bytes, ""));
}

// Those of neighbour discovery, mDNS and the like never leave their network.
bool is_routable(const Address& group) {
    return group.is_v4() ? !(group.bytes[12] == 224 && group.bytes[13] == 0 && group.bytes[14] == 0)
                         : (group.bytes[1] & 0xf) > 2;
}

}  // namespace

void Memberships::report(Frame& frame, const KernelRows& rows) {
    auto silent = std::exchange(groups_, {});
    for (const auto& [key, counts] : rows) {
        if (const auto local = address_of(key.flow.local);
            local.is_multicast() && is_routable(local) && counts.packets[RECEIVED] > 0) {
            groups_.insert(local);
            silent.erase(local);
        }
    }
    const auto listed = silent.empty() ? std::set<std::string>{} : words_of_group_lists();
    for (const auto& group : silent) {
        if (listed.contains(as_listed(group))) {
            groups_.insert(group);
            frame.rows(silent_groups::dataset()).add({group.text()}, {1});
        }
    }
}

}  // namespace inquest
