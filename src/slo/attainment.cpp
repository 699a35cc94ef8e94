#include "slo/attainment.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/units.h"
#include "core/health_data.h"
#include "core/retirement.h"
#include "core/scanning.h"
#include "io/model/errors.h"
#include "io/model/promises.h"
#include "io/query/storage.h"
#include "io/query/view.h"
#include "links/model/settings.h"
#include "links/query/link_load.h"
#include "links/query/link_report.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

// A host and a protocol.
using Vantage = std::pair<std::string, std::string>;
using Vantages = std::set<Vantage>;

void add_note(SlaOutcome& outcome, const std::string& note) {
    if (std::find(outcome.notes.begin(), outcome.notes.end(), note) == outcome.notes.end()) {
        outcome.notes.push_back(note);
    }
}

void note_coarser_windows(SlaOutcome& outcome, const SlaConfig& sla, Seconds step) {
    if (step > sla.window) {
        add_note(outcome, fmt::format("some of '{}' is judged in windows of {}: history is no finer there", sla.name,
                                      format_seconds(step)));
    }
}

void book(Attainment& attainment, TimeRange range, Seconds unknown, const Judgement& judgement) {
    attainment.of(Verdict::unknown) += unknown;
    const Seconds judged = std::min(range.length() - unknown, judgement.breached_seconds.value_or(range.length()));
    attainment.of(judgement.verdict) += judged;
    attainment.of(Verdict::met) += range.length() - unknown - judged;
    if (judgement.verdict != Verdict::breach) {
        return;
    }
    if (!attainment.breaches.empty() && attainment.breaches.back().range.until == range.since) {
        auto& breach = attainment.breaches.back();
        breach.range.until = range.until;
        breach.varies |= judgement.reason != breach.worst.reason;
        if (judgement.harm > breach.worst.harm) {
            breach.worst = judgement;
        }
    } else {
        attainment.breaches.push_back({range, judgement});
    }
}

// Those that an SLA names outright get a row even if they were never seen.
std::vector<std::string> named_subjects(const SlaConfig& sla) {
    std::vector<std::string> names;
    for (const auto& field : sla.match.fields) {
        if (field.name == "tenant" || field.name == "service") {
            std::copy_if(field.patterns.begin(), field.patterns.end(), std::back_inserter(names),
                         [](const std::string& name) { return name.find_first_of("*?") == std::string::npos; });
        }
    }
    return names;
}

// Pieces that bound the memory of a long report. Their edges are those of windows and of the store's hours.
std::vector<TimeRange> pieces_of(TimeRange range, Seconds window, const std::vector<Coverage>& coverage) {
    Seconds first_data = range.until;
    for (const auto& interval : coverage) {
        first_data = std::min(first_data, round_down(interval.range.since, kDay));
    }
    const Seconds length = kHour % window == 0 ? (window < kMinute ? kHour : 6 * kHour) : kDay;
    std::vector<TimeRange> pieces;
    for (Seconds since = std::max(range.since, first_data); since < range.until; since = pieces.back().until) {
        pieces.push_back({since, std::min(round_down(since, length) + length, range.until)});
    }
    return pieces;
}

class TenantJudge {
public:
    TenantJudge(const History& history, const Config& config, const SlaConfig& sla, SlaOutcome& outcome, Seconds now)
        : history_(history), config_(config), sla_(sla), outcome_(outcome), coverage_(history.coverage(outcome.range)) {
        const auto chosen = conditions_of(sla.match);
        for (const auto& protocol : config.get<io::Protocols>().names) {
            const auto source = io::source_of(protocol);
            if (std::ranges::any_of(chosen, [&](const Condition& each) {
                    return each.field == io::kProtocolField && !each.accepts(protocol);
                })) {
                continue;
            }
            note_blind_spots(protocol);
            if (std::ranges::count(coverage_, source, &Coverage::source) > 0) {
                for (const auto& gap : expected_gaps(history, source, outcome.range, now)) {
                    gaps_[{gap.host, protocol}].push_back(gap.range);
                }
            }
        }
    }

    void run(std::vector<Condition> wanted) {
        // The rule may name tenants that a limited reader is not to know of.
        for (const auto& name : history_.limit() == nullptr ? named_subjects(sla_) : std::vector<std::string>{}) {
            tenants_[name];
        }
        where_ = std::move(wanted);
        std::ranges::move(conditions_of(sla_.match), std::back_inserter(where_));
        judge_pieces(pieces_of(outcome_.range, sla_.window, coverage_));
        for (auto& [name, tenant] : tenants_) {
            book_idle(name, tenant, outcome_.range.until);
            if (tenant.hosts.empty() && !blind_spots_.empty()) {
                add_note(outcome_, fmt::format("no request of {} was seen, and {}, so some of '{}' is unknown", name,
                                               blind_spots_.back().problem, sla_.name));
            }
        }
    }

private:
    struct Use {
        TenantWindow window;
        std::uint64_t total_ns = 0;
        Vantages hosts;
    };

    struct Tenant {
        Seconds booked_until = 0;
        Vantages hosts;  // Where it was last seen.
    };

    // The times in which a tenant could have used that protocol unseen.
    void note_blind_spots(const std::string& protocol) {
        std::vector<Coverage> watched;
        std::vector<Coverage> failed;
        for (const auto& interval : coverage_) {
            if (interval.source != io::source_of(protocol)) {
                continue;
            }
            if (interval.problem.empty() || interval.problem == io::kNoNfsClient) {
                watched.push_back({.source = protocol, .range = interval.range});
            } else if (protocol != io::kNfs && interval.range.overlaps(outcome_.range)) {
                failed.push_back({.range = interval.range,
                                  .problem = fmt::format("on {} {}", interval.host, interval.problem),
                                  .host = interval.host});
            }
        }
        for (const auto& gap : find_gaps(watched, protocol, outcome_.range, kAllTime.until)) {
            blind_spots_.push_back({.range = gap.range, .problem = protocol + " was not always watched"});
        }
        blind_spots_.insert(blind_spots_.end(), failed.begin(), failed.end());
    }

    Scanned scan(TimeRange range, Seconds step, std::size_t max_bytes = kMaxScanBytes) const {
        std::vector<std::string> by{"host", "tenant", "protocol", "op", "error"};
        for (const auto& field : sla_.match.fields) {
            if (std::ranges::count(by, field.name) == 0) {
                by.push_back(field.name);
            }
        }
        if (sla_.max_size) {
            by.emplace_back("size");
        }
        return select_requests(history_, config_,
                               {.range = range, .step = step, .by = by, .where = where_, .max_bytes = max_bytes});
    }

    // Each scan has its price, so pieces are read together as far as all have history in whole windows.
    void judge_pieces(std::span<const TimeRange> pieces) {
        if (pieces.empty()) {
            return;
        }
        const TimeRange all{pieces.front().since, pieces.back().until};
        const Seconds step = history_.scan({&aliases::dataset(), all, {}, {}, sla_.window}).step;
        if (pieces.size() == 1 || step == sla_.window) {
            judge_piece(all, step);
        } else {
            judge_pieces(pieces.first(pieces.size() / 2));
            judge_pieces(pieces.subspan(pieces.size() / 2));
        }
    }

    // With many tenants, it is read a few windows at a time.
    void judge_piece(TimeRange piece, Seconds step) {
        constexpr std::size_t kBytesAtOnce = 100'000'000;
        while (piece.length() > 0) {
            const Seconds length = round_up(std::min(longest_read_, piece.length()), step);
            const TimeRange part{piece.since, piece.length() <= longest_read_
                                                  ? piece.until
                                                  : std::min(piece.until, round_down(piece.since, step) + length)};
            Scanned scanned;
            try {
                scanned = scan(part, step, length > step ? kBytesAtOnce : kMaxScanBytes);
            } catch (const TooLarge&) {
                if (length <= step) {
                    throw;
                }
                longest_read_ = std::max<Seconds>(length / 4, 1);
                continue;
            }
            judge_windows(scanned);
            piece.since = part.until;
        }
    }

    void judge_windows(const Scanned& scanned) {
        note_coarser_windows(outcome_, sla_, scanned.step);
        for (const auto& [start, rows] : scanned.steps) {
            const TimeRange window{std::max(start, scanned.range.since),
                                   std::min(start + scanned.step, scanned.range.until)};
            each_second_.reset();
            for (auto& [name, use] : uses_in(rows)) {
                judge_window(name, window, std::move(use));
            }
        }
    }

    std::map<std::string, Use> uses_in(const Rows& rows) const {
        std::map<std::string, Use> uses;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            // Another's lock is no doing of the storage.
            const auto hold = io::hold_of(rows.key(row, "error"));
            if (hold == io::Hold::lock || !is_promised_for(sla_.match, sla_.max_size, rows, row)) {
                continue;
            }
            // A disk's journal is no tenant.
            if (rows.key(row, 1).starts_with('(') && rows.key(row, 2) != io::kNfs) {
                continue;
            }
            auto& use = uses[std::string(rows.key(row, 1))];
            use.hosts.emplace(rows.key(row, 0), rows.key(row, 2));
            use.window.oldest_ns = std::max(use.window.oldest_ns, rows.value(row, io::oldest_ns));
            if (hold != io::Hold::none) {
                continue;
            }
            const auto ops = rows.value(row, io::ops);
            const auto failed = std::min(ops, io::failures_in(rows, row));
            use.total_ns += rows.value(row, io::total_ns);
            use.window.ops += ops - failed;
            if (failed > use.window.failed) {
                use.window.error = rows.key(row, "error");
            }
            use.window.failed += failed;
            if (failed < ops) {
                use.window.latencies.merge(rows.histogram(row));
            }
        }
        return uses;
    }

    // A tenant's time is unknown while any host that it was seen on just before or after is not watched. If it
    // seems idle, it may also have used another protocol that could not be watched there.
    Seconds unknown_seconds(const Vantages& hosts, TimeRange range, bool seems_idle = false) const {
        std::vector<Coverage> blind;
        for (const auto& spot : blind_spots_) {
            if (hosts.empty() || (seems_idle && std::ranges::count(hosts, spot.host, &Vantage::first) > 0)) {
                blind.push_back({.range = spot.range});
            }
        }
        for (const auto& host : hosts) {
            if (const auto found = gaps_.find(host); found != gaps_.end()) {
                for (const auto gap : found->second) {
                    if (gap.overlaps(range)) {
                        blind.push_back({.range = gap});
                    }
                }
            }
        }
        return watched_seconds(blind, "*", range);
    }

    void book_idle(const std::string& name, Tenant& tenant, Seconds until) {
        const TimeRange idle{std::max(tenant.booked_until, outcome_.range.since), until};
        auto& attainment = outcome_.subjects[name];
        if (idle.length() > 0) {
            book(attainment, idle, unknown_seconds(tenant.hosts, idle, true), {Verdict::idle});
        }
    }

    // A burst looks like a busy window in the sums, so a breach of the least IOps is checked second by second.
    void count_busy_seconds(const std::string& name, TimeRange range, TenantWindow& window) {
        if (!each_second_) {
            each_second_ = scan(range, 1);
        }
        const Seconds step = each_second_->step;
        if (step > 1) {
            add_note(outcome_, fmt::format("some breaches of min_iops under '{}' are estimates: history has no seconds "
                                           "there, so a short burst may count as steady demand",
                                           sla_.name));
        }
        window.busy_seconds = 0;
        window.busy_ops = 0;
        for (const auto& [start, rows] : each_second_->steps) {
            const auto uses = uses_in(rows);
            if (const auto use = uses.find(name);
                use != uses.end() && keeps_storage_busy(use->second.total_ns, use->second.window.oldest_ns, step)) {
                window.busy_seconds += std::min(step, window.seconds);
                window.busy_ops += use->second.window.ops;
            }
        }
    }

    void judge_window(const std::string& name, TimeRange scanned, Use use) {
        auto& tenant = tenants_[name];
        const TimeRange range{std::max(scanned.since, outcome_.range.since),
                              std::min(scanned.until, outcome_.range.until)};
        tenant.hosts.insert(use.hosts.begin(), use.hosts.end());
        book_idle(name, tenant, range.since);
        const Seconds unknown = unknown_seconds(tenant.hosts, range);
        tenant = {range.until, std::move(use.hosts)};

        // Rates divide by the time that the sums are from.
        auto& window = use.window;
        window.seconds = unknown == range.length() ? 0 : scanned.length() - unknown;
        if (sla_.min_iops && static_cast<double>(window.ops) < *sla_.min_iops * static_cast<double>(window.seconds) &&
            keeps_storage_busy(2 * use.total_ns, 2 * window.oldest_ns, window.seconds)) {
            count_busy_seconds(name, scanned, window);
        }
        auto& attainment = outcome_.subjects[name];
        attainment.served += window.ops;
        attainment.failed += window.failed;
        book(attainment, range, unknown, judge_tenant(sla_, window));
    }

    const History& history_;
    const Config& config_;
    const SlaConfig& sla_;
    SlaOutcome& outcome_;
    std::vector<Coverage> coverage_;
    std::map<Vantage, std::vector<TimeRange>> gaps_;
    std::vector<Coverage> blind_spots_;
    std::map<std::string, Tenant> tenants_;
    std::optional<Scanned> each_second_;
    std::vector<Condition> where_;
    Seconds longest_read_ = 10000 * sla_.window;
};

void judge_services(const History& history, const Config& config, const SlaConfig& sla, SlaOutcome& outcome,
                    Seconds now) {
    for (const auto& service : config.get<Network>().services) {
        if (sla.match.accepts([&](const std::string&) { return service.name; })) {
            outcome.subjects[service.name];
        }
    }
    for (const auto piece : pieces_of(outcome.range, sla.window, history.coverage(outcome.range))) {
        const LinkInput input{history, config.get<Network>(), now};
        for (const auto& load : link_loads(input, link_named(input.network, sla.link), piece, sla.window)) {
            note_coarser_windows(outcome, sla, load.range.length());
            const TimeRange range{std::max(load.range.since, piece.since), std::min(load.range.until, piece.until)};
            for (auto& [name, attainment] : outcome.subjects) {
                const auto found = load.services.find(name);
                auto judgement = found == load.services.end()
                                     ? judge_service(sla, 0, {}, load.is_full())
                                     : judge_service(sla, found->second, load.demands.at(name), load.is_full());
                // What the agents missed may have been the service's.
                if (judgement.verdict == Verdict::idle && load.agents_missing) {
                    judgement.verdict = Verdict::unknown;
                }
                book(attainment, range, std::max<Seconds>(0, range.length() - load.seconds), judgement);
            }
        }
    }
    for (auto& [name, attainment] : outcome.subjects) {
        attainment.of(Verdict::unknown) = outcome.range.length() - attainment.of(Verdict::met) -
                                          attainment.of(Verdict::breach) - attainment.of(Verdict::idle);
    }
}

}  // namespace

SlaOutcome judge_sla(const History& history, const Config& config, const SlaConfig& sla, TimeRange range, Seconds now,
                     const std::vector<Condition>& tenants) {
    SlaOutcome outcome{.range = {range.since, std::max(range.since, std::min(range.until, now))}};
    if (sla.link.empty()) {
        TenantJudge(history, config, sla, outcome, now).run(tenants);
    } else if (history.limit() == nullptr) {
        judge_services(history, config, sla, outcome, now);
    }
    return outcome;
}

}  // namespace inquest
