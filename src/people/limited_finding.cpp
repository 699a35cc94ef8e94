#include "people/limited_finding.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/units.h"
#include "core/unmatched.h"
#include "people/finding_owners.h"

namespace inquest {
namespace {

using Concerned = FindingOwners::Party;

std::optional<double> number_in(const Evidence& object, const char* name) {
    return object.contains(name) && object[name].is_number() ? std::optional(object[name].get<double>()) : std::nullopt;
}

// "from 1 Mbit/s to 2 Mbit/s".
std::string change_in_words(const Evidence& entry) {
    const auto rate = [&](const char* name) {
        return format_bits_per_second(std::round(number_in(entry, name).value_or(0)));
    };
    return fmt::format("from {} to {}", rate("before_bits_per_second"), rate("bits_per_second"));
}

// "bob (rsync in slurm:7 on ny-1)".
std::string user_in_words(const Evidence& entry) {
    std::vector<std::string> words;
    for (const auto& [word, key] : {std::pair{"", "program"}, {"in ", "job"}, {"on ", "host"}}) {
        if (const auto text = text_in(entry, key); !text.empty()) {
            words.push_back(word + text);
        }
    }
    return text_in(entry, "user") + (words.empty() ? "" : fmt::format(" ({})", join(words, " ")));
}

void keep_members(Evidence& kept, const Evidence& all, std::initializer_list<const char*> names) {
    for (const char* name : names) {
        if (all.contains(name)) {
            kept[name] = all[name];
        }
    }
}

std::string link_trouble_in_words(const std::string& kind) {
    return kind == "congestion" ? "was congested"
           : kind == "loss"     ? "lost packets"
           : kind == "sla"      ? "did not give a service its promised rate"
                                : "had an unusual rate";
}

std::string harm_in_words(const Evidence& entry) {
    std::vector<std::string> harms;
    if (const auto lost = number_in(entry, "lost_bytes"); lost > 0) {
        harms.push_back("lost " + format_bytes(lost.value_or(0)));
    }
    if (number_in(entry, "before_bits_per_second") > number_in(entry, "bits_per_second")) {
        harms.push_back("fell " + change_in_words(entry));
    }
    return harms.empty() ? "was affected" : join(harms, " and ");
}

std::vector<std::string> tell_of_link(Finding& own, Evidence& kept, const Finding& finding, const Evidence& all,
                                      const std::vector<Concerned>& parties) {
    const auto link = finding.only("link");
    own.concerns("link", link);
    keep_members(kept, all, {"loss", "classes", "link_bits_per_second", "capacity_bits_per_second"});
    kept["command"] =
        command_line({.command = "explain",
                      .subject = link,
                      .range = {finding.started_at, std::max(finding.started_at, finding.detected_at) + 1}});
    std::vector<std::string> sentences{
        fmt::format("From {}, {} {}.", format_time(finding.started_at), link, link_trouble_in_words(finding.kind))};
    if (all.contains("caused_by") && all["caused_by"].is_object() && parties.front().role != Concerned::Role::cause) {
        sentences.emplace_back("The cause is somebody else's traffic.");
    }
    for (const auto& [role, user, tenant, entry, rows, kind, is_whole] : parties) {
        if (role == Concerned::Role::cause) {
            kept["caused_by"] = entry;
            for (const char* field : {"user", "job", "host"}) {
                own.concerns(fmt::format("cause_{}", field), text_in(entry, field));
            }
            sentences.push_back(fmt::format("The cause is {}.", user_in_words(entry)));
        } else if (role == Concerned::Role::grew) {
            kept["grew"].push_back(entry);
            sentences.push_back(fmt::format("The traffic of {} rose {}, which does not prove it to be the cause.", user,
                                            change_in_words(entry)));
        } else {
            kept["hurt"].push_back(entry);
            own.concerns("user", user);
            sentences.push_back(fmt::format("The traffic of {} {}.", user_in_words(entry), harm_in_words(entry)));
        }
    }
    return sentences;
}

std::string storage_trouble_in_words(const std::string& kind) {
    static const std::map<std::string_view, std::string_view> words{{"stuck", "got no answer"},
                                                                    {"errors", "failed"},
                                                                    {"lock-wait", "waited for a lock"},
                                                                    {"sla", "did not meet their SLA"},
                                                                    {"latency", "were slower than usual"},
                                                                    {"iops", "came at an unusual rate"}};
    return std::string(words.contains(kind) ? words.at(kind) : "were not as usual");
}

// The cause and the figures are those of one tenant.
std::string tell_cause(Finding& own, Evidence& kept, const Finding& finding, const Evidence& all) {
    keep_members(kept, all, {"state", "cause", "error", "usual_ms", "mean_ms", "parts"});
    const auto cause = finding.only("cause");
    own.concerns("cause", cause);
    const auto mean = number_in(all, "mean_ms");
    const auto usual = number_in(all, "usual_ms");
    std::vector<std::string> sentences;
    if (const auto error = text_in(all, "error"); !error.empty()) {
        sentences.push_back(fmt::format("The error is {}.", error));
    } else if (mean > usual && usual > 0) {
        sentences.push_back(fmt::format("They took {}, and usually take {}.",
                                        format_duration_ns(mean.value_or(0) * 1e6),
                                        format_duration_ns(usual.value_or(0) * 1e6)));
    }
    if (!cause.empty()) {
        sentences.push_back(cause == "unreachable" ? "The server cannot be reached."
                                                   : fmt::format("The cause is in the {}.", cause));
    }
    return join(sentences, " ");
}

std::vector<std::string> tell_of_storage(Finding& own, Evidence& kept, const Finding& finding, const Evidence& all,
                                         const std::vector<Concerned>& parties) {
    std::vector<std::string> sentences;
    const auto diagnosed = all.contains("diagnosed") ? text_in(all, "diagnosed") : finding.only("tenant");
    for (const auto& [role, user, tenant, entry, rows, kind, is_whole] : parties) {
        auto servers = texts_in(rows, "server");
        std::erase_if(servers,
                      [&](const std::string& each) { return !matches(finding, {"server", each}) || each.empty(); });
        std::ranges::for_each(servers, [&](const std::string& each) { own.concerns("server", each); });
        const auto place = servers.empty() ? "" : " on " + join({servers.begin(), servers.end()}, ", ");
        if (!kept.contains("command")) {
            kept["command"] =
                command_line({.command = "why",
                              .subject = tenant,
                              .range = {finding.started_at, std::max(finding.started_at, finding.detected_at) + 1}});
        }
        if (role != Concerned::Role::hurt) {
            kept["neighbours"].push_back(entry);
            sentences.push_back(
                fmt::format("As requests{} became slow at {}, the load of {} on {} rose from {} to {} IOps.", place,
                            format_time(finding.started_at), tenant, text_in(entry, "host"),
                            format_count(number_in(entry, "before_iops").value_or(0)),
                            format_count(number_in(entry, "iops").value_or(0))));
            continue;
        }
        own.concerns("tenant", tenant);
        own.concerns("sla", finding.only("sla"));
        std::ranges::for_each(texts_in(rows, "host"), [&](const std::string& each) { own.concerns("host", each); });
        sentences.push_back(fmt::format("From {}, the requests of {}{} {}.", format_time(finding.started_at), tenant,
                                        place, storage_trouble_in_words(finding.kind)));
        if (tenant == diagnosed && is_whole) {
            sentences.push_back(tell_cause(own, kept, finding, all));
        }
    }
    return sentences;
}

}  // namespace

std::optional<Finding> limited(const Finding& finding, const Limit& limit, const Config& config) {
    const auto parties = FindingOwners(finding, limit.whole, config).within(limit.where);
    if (parties.empty()) {
        return std::nullopt;
    }
    Finding own{.id = finding.id,
                .kind = finding.kind,
                .severity = finding.severity,
                .started_at = finding.started_at,
                .detected_at = finding.detected_at,
                .ended_at = finding.ended_at,
                .revision = finding.revision};
    const auto all = Evidence::parse(finding.evidence);
    Evidence kept{{"text", ""}};
    auto sentences =
        (parties.front().tenant.empty() ? tell_of_link : tell_of_storage)(own, kept, finding, all, parties);
    std::erase(sentences, "");
    kept["text"] = join(sentences, " ");
    own.evidence = evidence_text(kept);
    std::ranges::for_each(finding.remarks, [&](Remark remark) { add_remark(own, remark); });
    own.subject = subject_of(own);
    return own;
}

}  // namespace inquest
