#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/handle.h"

namespace inquest::trace {

// The kernel's tracing directory. Where nobody has mounted it, a mount of our own that goes with us.
class Tracefs {
public:
    Tracefs();

    bool has(const std::string& file) const;
    Fd open(const std::string& file, int flags) const;
    std::string read(const std::string& file) const;
    void set(const std::string& file, std::string_view value) const;
    void append(const std::string& file, const std::vector<std::string>& words) const;
    int directory() const { return directory_.get(); }

private:
    Fd directory_;
};

// ftrace's settings outlive the process that made them. This holds the one lease on them, and starts a small process
// that puts them back when we end, in whatever way. Should both be killed, the next lease does it.
class FtraceLease {
public:
    using Settings = std::vector<std::pair<std::string, std::string>>;

    explicit FtraceLease(const Tracefs& tracefs);
    FtraceLease(const FtraceLease&) = delete;
    FtraceLease& operator=(const FtraceLease&) = delete;
    ~FtraceLease();

    // Call it once, before changing anything.
    void restore_at_end(const Settings& settings);

private:
    void start_restorer();
    void await_restorer();

    const Tracefs& tracefs_;
    Fd ledger_;
    Fd lifeline_;
    pid_t restorer_ = -1;
};

}  // namespace inquest::trace
