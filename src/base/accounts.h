#pragma once

#include <sys/types.h>

namespace inquest {

// Root, this process's user, or a member of its group. The group counts only if it has that user's name: one such as
// `users` may hold everybody. It may wait for a directory service.
bool is_trusted_user(uid_t uid);

}  // namespace inquest
