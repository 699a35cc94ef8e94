// What a request's error means for its tenant.
#pragma once

#include <string>
#include <string_view>

#include "core/rows.h"

namespace inquest::io {

// The `error` of a request in flight that waits for a lock.
constexpr std::string_view kLockError = "(lock)";

// That of one which its cgroup's limit holds back.
constexpr std::string_view kLimitError = "(io.max)";

enum class Hold { none, lock, limit, try_later, restart };

// Whether the error makes the client wait and try again. Such a try is neither a success nor a failure.
Hold hold_of(std::string_view error);

// An outage, as opposed to a miss of normal work such as ENOENT.
bool is_outage(std::string_view error, std::string_view op);

// A stale handle is how a client learns that another has deleted a file. It is an outage only if nothing else works.
bool is_stale_check(std::string_view error, std::string_view op);

// "ENOSPC (no space left on device)".
std::string error_in_words(std::string_view error);

// Of an errno or a status of NFS: "ENOSPC" or "NFS4ERR_GRACE". Empty for zero.
std::string error_name(unsigned error);

bool moves_data(std::string_view op);

// Of a row with the key `error`. History that names no errors shows an outage by most reads or writes failing.
std::uint64_t failures_in(const Rows& rows, std::size_t row);

}  // namespace inquest::io
