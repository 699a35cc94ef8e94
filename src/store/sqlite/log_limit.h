// SQLite can empty its write-ahead log only at a moment when nobody reads. Readers that overlap leave no such moment,
// so once the log is large the writer makes new readers wait, in every process, until the running ones have ended.
#pragma once

#include <functional>

#include "store/sqlite/database.h"

namespace inquest {

class LogLimit {
public:
    // Call it before each write, and now and then while readers wait.
    void enforce(Database& writer);
    bool holds_readers() const { return static_cast<bool>(gate_); }

private:
    Fd gate_;  // The log, locked while readers must wait.
    std::int64_t try_at_ns_ = 0;
    std::int64_t deadline_ns_ = 0;
    int failures_ = 0;
};

// For a reader, before it begins.
void wait_for_log_truncation(const std::string& directory, const std::function<void()>& meanwhile);

}  // namespace inquest
