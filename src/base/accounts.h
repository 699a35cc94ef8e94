#pragma once

#include <sys/types.h>
#include <string>
#include <vector>

namespace inquest {

// Root, this process's user, or a member of its group. The group counts only if it has that user's name: one such as
// `users` may hold everybody. It may wait for a directory service.
bool is_trusted_user(uid_t uid);

// The uid itself if it has no account. It may wait too.
std::string user_name_of(uid_t uid);

// The names of the user's groups, the primary one first. None if there is no such account. It may wait too.
std::vector<std::string> groups_of(const std::string& user);

}  // namespace inquest
