#include "links/rules/rates.h"

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "base/units.h"
#include "links/model/settings.h"
#include "links/query/link_load.h"
#include "links/rules/growth.h"
#include "links/rules/troubles.h"

namespace inquest {
namespace {

// Rates are in bits a second.
constexpr BaselineRule kRateRule{{.negligible = 10'000, .max_gap = 5 * kMinute}, kMinute};
constexpr BaselineRule kLinkTotalRule{
    {.negligible = 100'000, .max_gap = 5 * kMinute, .accept_rise_after = kHour, .accept_fall_after = kHour}, kMinute};
constexpr BaselineRule kLinkRoomRule{{.negligible = 0.05, .max_gap = 5 * kMinute, .accept_rise_after = kMinute},
                                     kMinute};

// A single transfer fills a link for a moment, and hurts nobody.
constexpr Seconds kLinkShiftLasts = 30;
constexpr Seconds kCongestionLingers = 15;
constexpr Seconds kRateNoticeLingers = 5 * kMinute;

// Shares of the link from which a user has a series, and from which its fall is worth a paging alert.
constexpr double kWatchedShare = 0.01;
constexpr double kNotableShare = 0.05;

// A user left with less of its usual rate has finished, and is not being squeezed.
constexpr double kStillAsking = 0.01;

constexpr double kUnexplainedOpens = 0.10;
constexpr double kUnexplainedCloses = 0.05;
constexpr double kLeastUnexplainedRate = 100'000;

std::string rate_text(double bits_per_second) {
    return format_bits_per_second(std::round(bits_per_second));
}

class LinkStep {
public:
    LinkStep(Round& round, const LinkConfig& link, const LinkLoad& load)
        : round_(round), link_(link), load_(load), time_(load.range.until - 1), keys_(link_keys(link)) {}

    void judge() {
        judge_room();
        for (const auto& [name, rate] : load_.services) {
            judge_share("service", name, rate);
        }
        for (const auto& [name, rate] : load_.users) {
            judge_share("user", name, rate);
        }
        // Without its switch's count, a link's total is another series.
        if (link_.members.empty() || load_.unexplained) {
            judge_total();
        }
        round_.alerts.close_lapsed(keys_ + "rates", time_);
    }

    void judge_balance() {
        if (!load_.unexplained || 2 * load_.seconds < load_.range.length()) {
            return;
        }
        const auto key = keys_ + "unexplained";
        Finding* finding = round_.alerts.find(key);
        const double off = std::abs(*load_.unexplained);
        const double least = std::max({(finding == nullptr ? kUnexplainedOpens : kUnexplainedCloses) * load_.total,
                                       kWatchedShare * load_.capacity.value_or(0), kLeastUnexplainedRate});
        if (off <= least || (finding == nullptr && off <= load_.uncertainty)) {
            round_.alerts.release(key, "balance", load_.range.since, 2 * kBalanceStep);
        } else if (finding != nullptr) {
            AlertState::confirm(*finding, "balance", time_, 5 * kMinute);
        } else if (!load_.agents_missing || round_.alerts.starting_with("agents\n").empty()) {
            AlertState::confirm(open_unexplained(key), "balance", time_, 5 * kMinute);
        }
        round_.alerts.close_lapsed(key, time_);
    }

private:
    std::string congestion_key() const { return inquest::congestion_key(link_); }
    Seconds timeout() const { return kMinute + 3 * load_.range.length(); }
    Query command(Seconds since) const {
        return {.command = "explain", .subject = link_.name, .range = {since, time_ + 1}};
    }

    Finding draft(const std::string& key, const char* kind, std::string_view severity, Seconds since,
                  Evidence evidence) const {
        evidence["link_bits_per_second"] = rounded(load_.total);
        evidence["capacity_bits_per_second"] = rounded(load_.capacity.value_or(NAN));
        evidence["command"] = command_line(command(since));
        Finding finding{.key = key,
                        .kind = kind,
                        .severity = std::string(severity),
                        .started_at = since,
                        .detected_at = time_,
                        .evidence = evidence_text(evidence)};
        finding.concerns("link", link_.name);
        return finding;
    }

    Finding& open_unexplained(const std::string& key) {
        const double off = *load_.unexplained;
        const auto text =
            off > 0 ? fmt::format("No agent saw {} of the {} that the switch counted on {}: {}.", rate_text(off),
                                  rate_text(load_.total), link_.name,
                                  load_.agents_missing
                                      ? "some agents sent nothing"
                                      : "look for hosts without an agent, or for sites missing from `carries`")
                    : fmt::format(
                          "Agents saw {} more on {} than its switch: check the link's interface, direction and "
                          "`carries`.",
                          rate_text(-off), link_.name);
        return round_.alerts.open(draft(key, "unexplained", kNotice, load_.range.since,
                                        {{"text", text}, {"unexplained_bits_per_second", rounded(off)}}));
    }

    // The link's one paging alert, or its one notice.
    Finding& finding_for(std::string_view severity, const Shift& shift, const std::string& text) {
        const auto key = fmt::format("{}rates {}", keys_, severity);
        if (Finding* finding = round_.alerts.find(key)) {
            return *finding;
        }
        auto finding =
            draft(key, severity == kPage ? "congestion" : "rate", severity, shift.started_at, {{"text", text}});
        add_growing_users(finding, round_.history, round_.config, link_.name, {shift.started_at, time_ + 1},
                          round_.now);
        return round_.alerts.open(std::move(finding));
    }

    std::string change_text(const std::string& whose, const Shift& shift) const {
        return fmt::format("{} {} from {} to {}", whose, shift.rise ? "rose" : "fell", rate_text(shift.usual),
                           rate_text(shift.level));
    }

    Finding* note(const std::string& whose, const Observation& seen) {
        if (!seen.novelty || !is_notable(seen, false) || round_.alerts.find(congestion_key()) != nullptr ||
            std::abs(seen.novelty->value - seen.novelty->usual) <
                kNotableShare * load_.capacity.value_or(load_.total)) {
            return nullptr;
        }
        const auto sentence = fmt::format(
            "The rate of {} had {} not seen before: {} over a minute, against a mean of {}.", whose,
            novelty_words(seen.novelty->of), rate_text(seen.novelty->value), rate_text(seen.novelty->usual));
        auto& finding = note_novelty(round_, keys_ + "rates ", seen, time_, sentence, command(seen.novel_since));
        finding.concerns("link", link_.name);
        return &finding;
    }

    std::string describe_fullness(double usual_use) const {
        if (load_.full_member) {
            const LinkMember& member = link_.members[*load_.full_member];
            return fmt::format(
                "{} is full on its member {} of {}: that is at {:.0f}%, and usually none is above {:.0f}%.", link_.name,
                member.interface, member.switch_name, 100 * load_.highest_use.value_or(0), 100 * usual_use);
        }
        const double capacity = load_.capacity.value_or(0);
        return fmt::format("{} is full: it carries {} of its {}, and usually {}.", link_.name, rate_text(load_.total),
                           rate_text(capacity), rate_text(usual_use * capacity));
    }

    // A link that goes from 60% to 100% has not doubled, but its spare room has more than halved.
    void judge_room() {
        WatchedSeries* series =
            load_.capacity > 0 ? round_.baselines.series(keys_ + "room", kLinkRoomRule, true) : nullptr;
        if (series == nullptr) {
            return;
        }
        // A link that was full for a whole long step was full in most of its seconds, so one such step can be a shift.
        constexpr Seconds kMostSamples = 10;
        const Seconds samples = std::clamp<Seconds>(load_.seconds, 1, kMostSamples);
        std::optional<Shift> shift;
        for (Seconds left = samples - 1; left >= 0; --left) {
            const Seconds time = time_ - left * (load_.range.length() - 1) / std::max<Seconds>(samples - 1, 1);
            const auto seen = series->add(time, std::max(0.0, 1 - load_.highest_use.value_or(0)));
            shift = seen.shift ? seen.shift : shift;
        }
        is_full_ = series->shifts().is_ready() && series->shifts().lately() <= 1 - kFullLink;
        if (!is_full_ || !shift || shift->rise || shift->ended_at) {
            if (shift && shift->became_usual && round_.alerts.has_source(congestion_key(), "room")) {
                add_remark(*round_.alerts.find(congestion_key()), Remark::became_usual);
            }
            round_.alerts.release(congestion_key(), "room", time_, kCongestionLingers);
        } else if (round_.alerts.find(congestion_key()) != nullptr ||
                   (load_.is_full() && time_ - shift->started_at >= kLinkShiftLasts)) {
            const auto text = describe_fullness(1 - shift->usual);
            AlertState::confirm(finding_for(kPage, *shift, text), "room", time_, timeout());
        }
    }

    void judge_total() {
        WatchedSeries* series = round_.baselines.series(keys_ + "total", kLinkTotalRule, true);
        if (series == nullptr) {
            return;
        }
        const auto seen = series->add(time_, load_.total);
        const auto& shift = seen.shift;
        const auto key = keys_ + "rates notice";
        if (!shift || shift->ended_at) {
            round_.alerts.release(key, "total", shift ? *shift->ended_at : time_, kRateNoticeLingers);
        } else if (round_.alerts.has_source(key, "total") ||
                   (time_ - shift->started_at >= kLinkShiftLasts && series->shifts().is_far_off() && !is_full_ &&
                    round_.alerts.find(congestion_key()) == nullptr &&
                    std::abs(shift->level - shift->usual) >= kNotableShare * load_.capacity.value_or(0))) {
            AlertState::confirm(finding_for(kNotice, *shift, change_text("The rate of " + link_.name, *shift) + "."),
                                "total", time_, timeout());
        }
        note(link_.name, seen);
    }

    // On a link with room to spare, whoever moves less wants less.
    void judge_share(const std::string& field, const std::string& name, double rate) {
        const auto source = fmt::format("{}\n{}", field, name);
        const double size = load_.capacity.value_or(load_.total);
        const bool is_service = field == "service";
        const bool is_watched = is_service || rate >= kWatchedShare * size || round_.baselines.knows(keys_ + source);
        WatchedSeries* series =
            is_watched && !name.empty() ? round_.baselines.series(keys_ + source, kRateRule, is_service) : nullptr;
        if (series == nullptr) {
            return;
        }
        const auto seen = series->add(time_, rate);
        const auto whose = fmt::format("{} on {}", name, link_.name);
        if (Finding* notice = note(whose, seen)) {
            notice->concerns(field, name);
        }
        const auto& shift = seen.shift;
        const bool lasts = shift && !shift->ended_at;
        const bool matters = lasts && shift->usual >= (is_service ? kWatchedShare : kNotableShare) * size;
        if (matters && !shift->rise && is_full_ && series->shifts().lately() >= kStillAsking * shift->usual) {
            auto& finding =
                finding_for(kPage, *shift,
                            fmt::format("{} is full, and {}.", link_.name, change_text("the rate of " + name, *shift)));
            finding.concerns(field, name);
            AlertState::confirm(finding, source, time_, timeout());
            return;
        }
        round_.alerts.release(congestion_key(), source, time_, kCongestionLingers);
        if (lasts && !round_.alerts.has_source(congestion_key(), source)) {
            if (matters && is_service && !shift->rise && !load_.agents_missing) {
                auto& notice = finding_for(kNotice, *shift, change_text("The rate of " + whose, *shift) + ".");
                notice.concerns(field, name);
                notice.sources[source] = {time_, time_ + kRateNoticeLingers, true};
            }
            series->accept();
        }
    }

    Round& round_;
    const LinkConfig& link_;
    const LinkLoad& load_;
    Seconds time_;
    std::string keys_;
    bool is_full_ = false;  // In most of the latest samples.
};

}  // namespace

void judge_rates(Round& round, const LinkConfig& link, const LinkLoad& load) {
    LinkStep(round, link, load).judge();
}

void judge_balance(Round& round, const LinkConfig& link, const LinkLoad& load) {
    LinkStep(round, link, load).judge_balance();
}

}  // namespace inquest
