#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace inquest {

// One line on standard error, from any thread. Users' text in it is escaped.
void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(const std::exception& error);
void log_debug(std::string_view message);

void set_verbose(bool verbose);
bool is_verbose();

// Silences the log while a full-screen view owns the terminal.
void set_log_muted(bool muted);

// Reports a failure that is retried once when it begins or changes, and once when it ends.
class TroubleLog {
public:
    explicit TroubleLog(std::string subject) : subject_(std::move(subject)) {}

    void failed(std::string_view reason);
    void succeeded();

private:
    std::string subject_;
    std::string reason_;
};

}  // namespace inquest
