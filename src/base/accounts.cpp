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

std::vector<gid_t> gids_of(const UserAccount& user) {
    int count = 64;
    std::vector<gid_t> groups(count);
    if (::getgrouplist(user.name.c_str(), user.group, groups.data(), &count) < 0) {
        groups.resize(count);
        if (::getgrouplist(user.name.c_str(), user.group, groups.data(), &count) < 0) {
            return {};
        }
    }
    groups.resize(count);
    return groups;
}

}  // namespace

bool is_trusted_user(uid_t uid) {
    if (uid == 0 || uid == ::geteuid()) {
        return true;
    }
    const auto own = account_of(::geteuid());
    const auto other = account_of(uid);
    return own && other && has_group_of_its_own(*own, ::getegid()) &&
           std::ranges::count(gids_of(*other), ::getegid()) > 0;
}

std::string user_name_of(uid_t uid) {
    const auto account = account_of(uid);
    return account ? account->name : std::to_string(uid);
}

std::vector<std::string> groups_of(const std::string& user) {
    passwd account{};
    std::vector<char> texts;
    if (user.empty() || !find_entry(::getpwnam_r, user.c_str(), account, texts)) {
        return {};
    }
    auto gids = gids_of({user, account.pw_gid});
    std::erase(gids, account.pw_gid);
    gids.insert(gids.begin(), account.pw_gid);
    std::vector<std::string> names;
    for (const gid_t gid : gids) {
        group entry{};
        names.push_back(find_entry(::getgrgid_r, gid, entry, texts) ? entry.gr_name : std::to_string(gid));
    }
    return names;
}

}  // namespace inquest
