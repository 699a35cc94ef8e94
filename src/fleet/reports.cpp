#include "fleet/reports.h"

#include <algorithm>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "core/own_host.h"
#include "fleet/finding_data.h"
#include "fleet/rules.h"

namespace inquest {
namespace {

constexpr std::string_view kReportRecords = "reports";
constexpr std::string_view kReportedKeys = "reported\n";

// An agent repeats an open finding every minute, and may send a minute's frames at once.
constexpr Seconds kReportTimeout = 5 * kMinute;

// Hosts' clocks and detectors differ by a little.
constexpr Seconds kSameTrouble = 10;

// A hub cuts longer texts.
constexpr std::size_t kMaxReportBytes = 30'000;

void take_names(Finding& finding, const Finding& report, const std::string& host) {
    finding.concerns("host", host);
    for (const auto* field : {"tenant", "server"}) {
        for (const auto& name : names_in(report, field)) {
            finding.concerns(field, name);
        }
    }
}

void take_evidence(Round& round, Finding& finding, const Finding& report, const std::string& host) {
    finding.evidence = report.evidence;
    finding.about.erase("cause");
    finding.concerns("cause", report.only("cause"));
    for (const auto& rule : round.rules) {
        if (rule.add_to_report != nullptr) {
            rule.add_to_report(round, finding, report, host);
        }
    }
}

// A finding follows the diagnosis of one host: the first of those that still report it.
bool has_news(const Finding& finding, const Finding& report, const std::string& host) {
    const auto own = Evidence::parse(finding.evidence);
    const auto told = Evidence::parse(report.evidence);
    const auto differs = [&](const char* name) { return told.value(name, Evidence()) != own.value(name, Evidence()); };
    const auto still_reports = [&](const std::string& name) {
        return name == host || std::ranges::any_of(finding.sources, [&](const auto& source) {
                   return source.first.starts_with(name + '\n') && !source.second.is_over;
               });
    };
    const auto& hosts = finding.about.at("host");
    const auto first = std::ranges::find_if(hosts, still_reports);
    return told.contains("state") && first != hosts.end() && *first == host &&
           (differs("state") || differs("error") || differs("diagnosed"));
}

// A client's queue is its own, as are its disks and loopback servers. A report stays with the finding that has it.
std::string key_of_report(Round& round, const Finding& report, const std::string& host, const std::string& source) {
    const auto shared = fmt::format("{}{}\n", kReportedKeys, report.key);
    const auto server = report.only("server");
    const bool is_own = report.only("cause") == "queue" || is_on_own_host(server);
    return round.alerts.has_source(shared + host, source) || (is_own && !round.alerts.has_source(shared, source))
               ? shared + host
               : shared;
}

Finding& open_reported(Round& round, const std::string& key, const Finding& report, const std::string& host,
                       Seconds not_before) {
    Finding finding{.key = key,
                    .kind = printable(report.kind),
                    .severity = std::string(report.severity == kPage ? kPage : kNotice),
                    .started_at = std::max(report.started_at, not_before),
                    .detected_at = std::max(report.detected_at, not_before)};
    take_evidence(round, finding, report, host);
    return round.alerts.open(std::move(finding));
}

void merge_report(Round& round, const Finding& report, const std::string& host) {
    const auto source = fmt::format("{}\n{}", host, report.id);
    const auto key = key_of_report(round, report, host, source);
    Finding* finding = round.alerts.find(key);
    // After an outage, a report may be about a trouble that the other hosts have long told of.
    if (finding == nullptr || (report.ended_at && *report.ended_at + kSameTrouble < finding->started_at)) {
        const TimeRange span{report.started_at, report.ended_at.value_or(kStillOpen.since) + 1};
        auto earlier = round.alerts.find_closed(round.history, key, span);
        if (earlier && report.ended_at) {
            take_names(*earlier, report, host);
            earlier->ended_at = std::max(earlier->ended_at, report.ended_at);
            round.alerts.amend_closed(std::move(*earlier));
            return;
        }
        finding = &open_reported(round, finding == nullptr ? key : key + source, report, host,
                                 earlier ? earlier->ended_at.value_or(0) + 1 : 0);
    }
    take_names(*finding, report, host);
    // Of a store's state only one host can speak, and its figures move.
    if (report.key.starts_with(kStoreKeys)) {
        finding->evidence = report.evidence;
    } else if (has_news(*finding, report, host)) {
        take_evidence(round, *finding, report, host);
    }
    if (report.ended_at) {
        finding->sources[source] = {*report.ended_at, 0, true};
        for (const auto remark : finding->sources.size() == 1 ? report.remarks : std::set<Remark>{}) {
            add_remark(*finding, remark);
        }
    } else {
        AlertState::confirm(*finding, source, round.now, kReportTimeout);
    }
}

}  // namespace

Frame frame_of_report(Finding finding, Seconds now) {
    finding.sources.clear();
    while (to_record(finding).body.size() > kMaxReportBytes && finding.about["tenant"].size() > 1) {
        finding.about["tenant"].pop_back();
    }
    Frame frame{.start = now};
    frame.rows(finding_reports::dataset()).add({to_record(finding).body}, {1});
    return frame;
}

// An unread report has an even revision and never ends; reading it makes it odd, and a thing of the past.
std::vector<Record> records_of_reports(const std::string& host, const Frame& frame) {
    std::map<std::string, Record> latest;
    const Rows* rows = frame.find(finding_reports::dataset());
    for (std::size_t row = 0; rows != nullptr && row < rows->size(); ++row) {
        const auto report = parse_finding(rows->key(row, 0));
        if (!report || report->revision > INT32_MAX) {
            continue;
        }
        const auto id = fmt::format("{}\n{}", host, report->id);
        if (auto& known = latest[id]; known.revision <= 2 * report->revision) {
            known = {std::string(kReportRecords), id, kAllTime, 2 * report->revision, std::string(rows->key(row, 0))};
        }
    }
    std::vector<Record> records;
    records.reserve(latest.size());
    for (auto& [id, record] : latest) {
        records.push_back(std::move(record));
    }
    return records;
}

void merge_reports(Round& round) {
    if (!round.duties.agents) {
        return;
    }
    auto records = round.history.records(kReportRecords, kStillOpen);
    std::multimap<Seconds, std::pair<std::string, Finding>> by_start;
    for (auto& record : records) {
        if (auto report = parse_finding(record.body)) {
            const Seconds start = report->started_at;
            by_start.emplace(start, std::pair(record.id.substr(0, record.id.find('\n')), std::move(*report)));
        }
        record = {record.collection, record.id, {round.now, round.now + 1}, record.revision + 1, {}};
    }
    for (const auto& [start, entry] : by_start) {
        // Each ends before the next is read, or a backlog of several troubles would become one.
        merge_report(round, entry.second, entry.first);
        round.alerts.close_lapsed(kReportedKeys, 0);
    }
    round.alerts.close_lapsed(kReportedKeys, round.now);
    round.records.insert(round.records.end(), records.begin(), records.end());
}

}  // namespace inquest
