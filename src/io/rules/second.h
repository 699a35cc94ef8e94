// What the rules about storage share: one second of one host, and the findings about its servers.
#pragma once

#include "alerting/rules.h"
#include "core/rows.h"

namespace inquest {

constexpr std::string_view kStorageKeys = "storage\n";
constexpr Seconds kStorageTimeout = kMinute;

struct StorageSecond {
    Round& round;
    const std::string& host;
    Seconds time;
    const Rows& requests;  // By server, tenant, op and error.
    const Rows& calls;     // By server and program.

    static std::string key(std::string_view server, std::string_view what = {});
    Query command(const std::string& server, const std::string& tenant, Seconds since) const;
    void add_place(Finding& finding, const std::string& server, const std::string& tenant) const;

    // Opens it with its cause. Its evidence has the sentence that goes before that.
    Finding& open(Finding finding, const std::string& server, const std::string& tenant) const;
};

// Shifts of each tenant's latency and IOps, and of the three parts of each server's calls.
void judge_shifts(const StorageSecond& second);

// Requests that are stuck, fail, or wait for a lock.
void judge_outages(const StorageSecond& second);

// Brings the causes of a host's open findings up to date. One whose trouble goes on stays open without samples.
void follow_open_findings(Round& round, const std::string& host, TimeRange just_judged);

}  // namespace inquest
