#include "alerting/alert_state.h"

#include <algorithm>

#include "alerting/evidence.h"

namespace inquest {
namespace {

// After a restart, the detectors need this long to find a trouble again that is still there.
constexpr Seconds kGraceAfterStart = kMinute;

std::string content_of(const Finding& finding) {
    auto content = finding.evidence;
    for (const auto& [field, names] : finding.about) {
        content += join(names, "\n");
    }
    return content;
}

void conclude(Finding& finding) {
    FindingSource last{.last_heard = finding.detected_at, .is_over = true};
    for (const auto& [name, source] : finding.sources) {
        last = source.last_heard >= last.last_heard ? source : last;
    }
    finding.ended_at = last.last_heard;
    finding.sources.clear();
    if (!last.is_over) {
        add_remark(finding, Remark::went_out_of_sight);
    }
}

}  // namespace

AlertState::AlertState(const History& history, Seconds now) {
    for (auto& finding : read_findings(history, kStillOpen)) {
        for (auto& [name, source] : finding.sources) {
            source.expires_at = std::max(source.expires_at, source.is_over ? 0 : now + kGraceAfterStart);
        }
        // Two hubs that could not see each other may each have opened one.
        if (open_.contains(finding.key)) {
            conclude(finding);
            amend_closed(std::move(finding));
        } else {
            open_[finding.key] = {finding, false, now, content_of(finding)};
        }
    }
}

Finding* AlertState::find(const std::string& key) {
    const auto found = open_.find(key);
    return found == open_.end() ? nullptr : &found->second.finding;
}

std::vector<Finding*> AlertState::starting_with(std::string_view key_prefix) {
    std::vector<Finding*> findings;
    for (auto at = open_.lower_bound(key_prefix); at != open_.end() && at->first.starts_with(key_prefix); ++at) {
        findings.push_back(&at->second.finding);
    }
    return findings;
}

bool AlertState::has_source(const std::string& key, const std::string& source) const {
    const auto found = open_.find(key);
    return found != open_.end() && found->second.finding.sources.contains(source);
}

Finding& AlertState::open(Finding finding) {
    finding.id = finding_id(finding.key, finding.detected_at);
    auto& entry = open_[finding.key];
    return entry.finding = std::move(finding);
}

void AlertState::confirm(Finding& finding, const std::string& source, Seconds time, Seconds timeout) {
    finding.sources[source] = {time, time + timeout};
}

void AlertState::release(const std::string& key, const std::string& source, Seconds ended_at, Seconds linger) {
    if (has_source(key, source)) {
        if (auto& entry = find(key)->sources.at(source); !entry.is_over) {
            entry = {ended_at, ended_at + linger, true};
        }
    }
}

void AlertState::close_lapsed(std::string_view key_prefix, Seconds time) {
    const auto has_lapsed = [&](const auto& entry) { return entry.second.expires_at <= time; };
    for (Finding* finding : starting_with(key_prefix)) {
        if (!std::all_of(finding->sources.begin(), finding->sources.end(), has_lapsed)) {
            // Those that come and go must not pile up. One that outlasts them ends later than they did.
            std::erase_if(finding->sources, [&](const auto& entry) { return entry.second.expires_at <= time - kHour; });
            continue;
        }
        auto ended = open_.extract(finding->key);
        conclude(*finding);
        closed_[finding->id] = {*finding, ended.mapped().is_new};
    }
}

std::optional<Finding> AlertState::find_closed(const History& history, const std::string& key, TimeRange range) const {
    auto candidates = read_findings(history, range);
    for (const auto& [id, change] : closed_) {
        candidates.push_back(change.finding);
    }
    std::optional<Finding> latest;
    for (auto& finding : candidates) {
        if (finding.key == key && finding.ended_at > range.since && finding.started_at < range.until &&
            (!latest || finding.ended_at >= latest->ended_at)) {
            latest = std::move(finding);
        }
    }
    return latest;
}

void AlertState::amend_closed(Finding finding) {
    auto& change = closed_[finding.id];
    change.finding = std::move(finding);
}

std::vector<AlertState::Change> AlertState::take_changes(Seconds now) {
    std::vector<Change> changes;
    const auto revise = [&](Finding& finding, bool is_new) {
        ++finding.revision;
        finding.subject = subject_of(finding);
        changes.push_back({finding, is_new});
    };
    for (auto& [id, change] : std::exchange(closed_, {})) {
        revise(change.finding, change.is_new);
    }
    for (auto& [key, entry] : open_) {
        auto content = content_of(entry.finding);
        if (entry.is_new || content != entry.stored_content || std::abs(now - entry.stored_at) >= kMinute) {
            revise(entry.finding, std::exchange(entry.is_new, false));
            entry.stored_at = now;
            entry.stored_content = std::move(content);
        }
    }
    return changes;
}

}  // namespace inquest
