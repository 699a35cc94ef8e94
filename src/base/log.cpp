#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <new>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace inquest {
namespace {

std::atomic<bool> log_verbose{false};
std::atomic<bool> log_muted{false};

void write_line(std::string_view label, std::string_view message) {
    if (!log_muted) {
        // Not fmt::print, which throws when the log's disk is full.
        const auto line = fmt::format("{}{}\n", label, printable(message));
        std::fwrite(line.data(), 1, line.size(), stderr);
    }
}

}  // namespace

void log_info(std::string_view message) {
    write_line("", message);
}

void log_warning(std::string_view message) {
    write_line("warning: ", message);
}

void log_error(const std::exception& error) {
    write_line("error: ", dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what());
    if (const auto* ours = dynamic_cast<const Error*>(&error); ours != nullptr && !ours->advice().empty()) {
        write_line("  try: ", ours->advice());
    }
}

void log_debug(std::string_view message) {
    if (log_verbose) {
        write_line("debug: ", message);
    }
}

void set_verbose(bool verbose) {
    log_verbose = verbose;
}

bool is_verbose() {
    return log_verbose;
}

void set_log_muted(bool muted) {
    log_muted = muted;
}

void TroubleLog::failed(std::string_view reason) {
    if (reason != reason_) {
        reason_ = reason;
        log_warning(fmt::format("{}: {}", subject_, reason));
    }
}

void TroubleLog::succeeded() {
    if (!reason_.empty()) {
        reason_.clear();
        log_info(subject_ + " works again");
    }
}

}  // namespace inquest
