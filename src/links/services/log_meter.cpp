#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "links/model/datasets.h"
#include "links/services/log_line.h"
#include "links/services/log_tail.h"
#include "links/services/meter.h"

namespace inquest {
namespace {

// A long transfer adds to many past frames. To bound that work, its older part goes to the first second of each
// minute, and what is older than a day to that of each hour.
constexpr Seconds kSpreadBySecond = 5 * kMinute;
constexpr Seconds kSpreadByMinute = kDay;

// How far the times of a log's lines may be out of order.
constexpr std::int64_t kDisorderNs = 2 * kNsPerSecond;

constexpr off_t kCheckedBytes = 1'000'000;
constexpr Seconds kOldestChecked = 3650 * kDay;

class LogMeter : public Meter {
public:
    explicit LogMeter(const ServiceConfig& service) : name_(service.name), config_(*service.log), tail_(config_.path) {}

    std::string poll(Backfill& out) override {
        std::string problem;
        std::uint64_t unread = 0;
        Tick read;
        const auto counted_until_ns = newest_ns_;
        bool has_old_lines = false;
        // An edited copy cannot be told from a new log by its bytes, but its lines keep their times. A line without a
        // time has that of its reading.
        const auto may_have_counted = [&](const Transfer& transfer, LogTail::Position position, std::int64_t now_ns) {
            const auto end_ns = transfer.interval.until_ns;
            if (has_old_lines || position.may_be_copied) {
                return position.is_inherited && (end_ns <= counted_until_ns || end_ns == now_ns);
            }
            return position.is_inherited && end_ns < counted_until_ns - kDisorderNs;
        };
        const auto outcome = tail_.read([&](std::string_view line, LogTail::Position position) {
            try {
                const auto now_ns = wall_ns();
                const auto transfer = parse_transfer(line, config_, now_ns);
                if (transfer && may_have_counted(*transfer, position, now_ns)) {
                    has_old_lines = true;
                } else if (transfer) {
                    newest_ns_ = std::max(newest_ns_, transfer->interval.until_ns);
                    spread(*transfer, read);
                }
            } catch (const Error& error) {
                problem = fmt::format("{}: {}", config_.path, error.what());
                ++unread;
                if (complaints_.insert(problem).second) {
                    log_warning(fmt::format("service {}: {}", name_, located(error, position)));
                }
            }
        });
        read.frame_at(wall_seconds())
            .count_loss(services::source(name_), "log lines could not be read", unread + outcome.overlong_lines);
        out.add([&](Tick& tick) {
            for (const auto& [start, frame] : read.frames) {
                tick.frame_at(start).merge(frame);
            }
        });
        if (outcome.overlong_lines > 0) {
            return fmt::format("{}: a line is longer than {} bytes", config_.path, LogTail::kMaxLineBytes);
        }
        if (outcome.passed_over) {
            return config_.path + " is a new log: the lines that it held at the reload are not counted";
        }
        if (outcome.is_unsure || has_old_lines) {
            return config_.path +
                   " was replaced by what looks like an older or an edited copy: some lines are not counted";
        }
        if (outcome.behind) {
            return config_.path + " grows faster than it is read";
        }
        return outcome.truncated ? config_.path + " was truncated: its last lines may be lost" : problem;
    }

    bool resume_from(Meter& earlier) override {
        auto* const log = dynamic_cast<LogMeter*>(&earlier);
        if (log != nullptr) {
            tail_ = std::move(log->tail_);
            newest_ns_ = log->newest_ns_;
            tail_.follow(config_.path);
        }
        return log != nullptr;
    }

    Check check() override {
        std::size_t lines = 0;
        std::size_t transfers = 0;
        std::size_t with_user = 0;
        double bytes = 0;
        bool has_no_json = true;
        std::string problem;
        LogTail(config_.path, kCheckedBytes).read([&](std::string_view line, LogTail::Position position) {
            ++lines;
            has_no_json = has_no_json && !is_whole_record(line);
            try {
                const auto transfer = parse_transfer(line, config_, wall_ns(), kOldestChecked);
                transfers += transfer ? 1 : 0;
                bytes += transfer ? static_cast<double>(transfer->bytes) : 0;
                with_user += transfer && !transfer->user.empty() ? 1 : 0;
            } catch (const Error& error) {
                problem = located(error, position);
            }
        });
        Check check{.detail =
                        fmt::format("{}: of its last {} lines, {} are transfers ({}), and {} of those name a user",
                                    config_.path, lines, transfers, format_bytes(bytes), with_user)};
        if (!problem.empty() || with_user == 0) {
            check.status = Check::Status::limited;
            check.detail += problem.empty() ? "" : "; " + problem;
            check.advice = lines == 0 ? "look again once the service has moved bytes"
                           : transfers > 0 && problem.empty() && has_no_json
                               ? "nginx and Apache log a user only after Basic authentication"
                               : "compare the names of the fields in 'log' with a line of the file";
        }
        return check;
    }

private:
    // A gap's reason goes without the position, or each bad line would make a gap of its own.
    std::string located(const Error& error, LogTail::Position position) const {
        return position.number > 0 ? fmt::format("{}:{}: {}", config_.path, position.number, error.what())
                                   : fmt::format("{}, at byte {}: {}", config_.path, position.offset, error.what());
    }

    void spread(const Transfer& transfer, Tick& tick) const {
        const auto seconds = transfer.interval.seconds();
        for (Seconds until = seconds.until; until > seconds.since;) {
            const auto age = seconds.until - until;
            const Seconds unit = age < kSpreadBySecond ? 1 : age < kSpreadByMinute ? kMinute : kHour;
            const Seconds since = std::max(seconds.since, round_down(until - 1, unit));
            if (const auto share = transfer.interval.share(transfer.bytes, {since, until}); share > 0) {
                tick.frame_at(since)
                    .rows(services::dataset())
                    .add({name_, transfer.user, transfer.site}, {share, share});
            }
            until = since;
        }
    }

    std::string name_;
    ServiceLogConfig config_;
    LogTail tail_;
    std::int64_t newest_ns_ = wall_ns();  // The latest end of a transfer that was counted, here or by an earlier agent.
    std::set<std::string> complaints_;    // Each cause is logged once.
};

}  // namespace

std::unique_ptr<Meter> make_log_meter(const ServiceConfig& service) {
    return std::make_unique<LogMeter>(service);
}

}  // namespace inquest
