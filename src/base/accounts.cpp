#include "base/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace inquest {
namespace {

struct UserAccount {
    std::string name;
    gid_t group = 0;
};

// Calls getpwuid_r or its like with ever more room: a group's entry lists all of its members.
template <class Entry>
bool find_entry(auto look_up, auto key, Entry& entry, std::vector<char>& texts) {
    constexpr std::size_t kMostEntryBytes = 16'000'000;
    Entry* found = nullptr;
    texts.resize(4096);
    while (look_up(key, &entry, texts.data(), texts.size(), &found) == ERANGE && texts.size() < kMostEntryBytes) {
        texts.resize(texts.size() * 4);
    }
    return found != nullptr;
}

std::optional<UserAccount> account_of(uid_t uid) {
    passwd entry{};
    std::vector<char> texts;
    if (!find_entry(::getpwuid_r, uid, entry, texts)) {
        return std::nullopt;
    }
    return UserAccount{entry.pw_name, entry.pw_gid};
}

bool has_group_of_its_own(const UserAccount& user, gid_t gid) {
    group entry{};
    std::vector<char> texts;
    return find_entry(::getgrgid_r, gid, entry, texts) && user.name == entry.gr_name;
}

bool is_member(const UserAccount& user, gid_t gid) {
    int count = 64;
    std::vector<gid_t> groups(count);
    if (::getgrouplist(user.name.c_str(), user.group, groups.data(), &count) < 0) {
        groups.resize(count);
        if (::getgrouplist(user.name.c_str(), user.group, groups.data(), &count) < 0) {
            return false;
        }
    }
    groups.resize(count);
    return std::ranges::find(groups, gid) != groups.end();
}

}  // namespace

bool is_trusted_user(uid_t uid) {
    if (uid == 0 || uid == ::geteuid()) {
        return true;
    }
    const auto own = account_of(::geteuid());
    const auto other = account_of(uid);
    return own && other && has_group_of_its_own(*own, ::getegid()) && is_member(*other, ::getegid());
}

}  // namespace inquest
