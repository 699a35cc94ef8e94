#include "links/rules/troubles.h"

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "links/query/story.h"

namespace inquest {
namespace {

using enum Trouble::Kind;

constexpr Seconds kDiagnoseEvery = 12;
constexpr Seconds kWindow = 30;
constexpr Seconds kLasts = 15;
constexpr Seconds kLeastTroubledSeconds = 5;
constexpr Seconds kLingers = 2 * kMinute;
constexpr double kPagingLoss = 0.02;
constexpr std::size_t kMostListed = 10;
constexpr const char* kSource = "trouble";

bool look_bad(std::span<const LinkLoad> loads) {
    std::map<std::string_view, std::pair<double, double>> losses;
    for (const auto& load : loads) {
        if (load.is_full()) {
            continue;
        }
        if (load.is_strained) {
            return true;
        }
        for (const auto& [dscp, loss] : load.losses) {
            losses[dscp].first += loss.first;
            losses[dscp].second += loss.second;
        }
    }
    return std::ranges::any_of(losses,
                               [](const auto& each) { return each.second.first > kNotableLoss * each.second.second; });
}

// Who only hurts itself wakes nobody.
bool deserves_page(const Trouble& trouble) {
    const auto& victims = trouble.victims;
    return std::ranges::any_of(victims, [&](const Victim& victim) {
        const bool is_alone = !trouble.cause && victims.size() == 1 && victim.party.service.empty();
        return !victim.is_cause && !is_alone && (victim.was_slowed || victim.lost_share >= kPagingLoss);
    });
}

Evidence text_or_null(const std::string& text) {
    return text.empty() ? Evidence() : Evidence(text);
}

Evidence evidence_of_party(const Party& party) {
    return {{"user", party.user},
            {"program", text_or_null(party.program)},
            {"job", text_or_null(party.job)},
            {"host", party.host},
            {"service", text_or_null(party.service)}};
}

Finding draft(const std::string& key, bool is_congestion, bool pages, const LinkConfig& link, const Trouble& trouble,
              Seconds time) {
    const Query command{.command = "explain", .subject = link.name, .range = {trouble.range.since, time + 1}};
    Finding finding{.key = key,
                    .kind = is_congestion ? "congestion" : "loss",
                    .severity = std::string(pages ? kPage : kNotice),
                    .started_at = trouble.range.since,
                    .detected_at = time,
                    .evidence = evidence_text({{"text", ""}, {"command", command_line(command)}})};
    finding.concerns("link", link.name);
    tell(finding, link.name, trouble);
    for (const auto& victim : trouble.victims) {
        if (const Party& party = victim.party; !victim.is_cause) {
            party.service.empty() ? finding.concerns("user", party.user) : finding.concerns("service", party.service);
        }
    }
    return finding;
}

// A finding may open before its cause has shown.
std::vector<Finding*> without_cause(Round& round, const LinkConfig& link) {
    constexpr Seconds kPatience = 3 * kMinute;
    auto findings = round.alerts.starting_with(link_keys(link));
    std::ranges::copy(round.alerts.starting_with("sla\n"), std::back_inserter(findings));
    std::erase_if(findings, [&](const Finding* finding) {
        const bool has_story = finding->severity == kPage || finding->kind == "loss";
        return !has_story || finding->only("link") != link.name || finding->about.contains("cause_user") ||
               round.now > finding->detected_at + kPatience;
    });
    return findings;
}

// The key of the finding that the trouble belongs to, if it deserves one.
std::optional<std::string> key_for(const Round& round, const LinkConfig& link, const Trouble& trouble) {
    if (trouble.kind == full || trouble.seconds < kLeastTroubledSeconds || trouble.range.length() < kLasts) {
        return std::nullopt;
    }
    if (!deserves_page(trouble)) {
        const bool loses = trouble.lost_share >= kNotableLoss ||
                           (trouble.discards > 0 && trouble.victims.empty() && trouble.kind == limited);
        return loses ? std::optional(link_keys(link) + "loss notice") : std::nullopt;
    }
    // Once its start is out of sight, a limit may look like any other loss.
    const bool is_congestion =
        trouble.kind == full_class || trouble.kind == limited || round.alerts.has_source(congestion_key(link), kSource);
    const auto loss_key = link_keys(link) + "loss page";
    return is_congestion && !round.alerts.has_source(loss_key, kSource) ? congestion_key(link) : loss_key;
}

}  // namespace

std::string link_keys(const LinkConfig& link) {
    return fmt::format("link\n{}\n", link.name);
}

std::string congestion_key(const LinkConfig& link) {
    return link_keys(link) + "rates page";
}

void tell(Finding& finding, const std::string& link, const Trouble& trouble) {
    auto evidence = Evidence::parse(finding.evidence);
    const auto story = story_of(link, trouble);
    auto text = evidence.value("text", "");
    const auto earlier = evidence.value("story", "");
    // The whole story takes the place of the sentences that say only that the link is full.
    if (text.empty() || (finding.kind == "congestion" && trouble.cause && trouble.hurts_others())) {
        text = story;
    } else if (const auto at = text.find(earlier); !earlier.empty() && at != std::string::npos) {
        text = text.substr(0, at) + story;
    } else {
        text += " " + story;
    }
    evidence["text"] = text;
    evidence["story"] = story;
    evidence["loss"] = rounded(trouble.lost_share);
    evidence["classes"] = trouble.classes;
    evidence["caused_by"] = trouble.cause ? evidence_of_party(trouble.cause->party) : Evidence();
    auto& hurt = evidence["hurt"] = Evidence::array();
    for (const auto& victim : std::span(trouble.victims).first(std::min(trouble.victims.size(), kMostListed))) {
        auto& entry = hurt.emplace_back(evidence_of_party(victim.party));
        entry["lost_bytes"] = rounded(victim.lost_bytes.value_or(NAN));
        entry["before_bits_per_second"] = rounded(victim.before.value_or(NAN));
        entry["bits_per_second"] = rounded(victim.during);
    }
    finding.evidence = evidence_text(evidence);
    if (trouble.cause) {
        finding.concerns("cause_user", trouble.cause->party.user);
        finding.concerns("cause_job", trouble.cause->party.job);
        finding.concerns("cause_host", trouble.cause->party.host);
    }
}

void watch_trouble(Round& round, const LinkConfig& link, std::span<const LinkLoad> loads) {
    if (loads.empty()) {
        return;
    }
    const Seconds until = loads.back().range.until;
    const std::array keys{congestion_key(link), link_keys(link) + "loss page", link_keys(link) + "loss notice"};
    Seconds& looked_bad = round.progress.of(link_keys(link) + "looked bad", 0, round.now);
    Seconds& diagnosed = round.progress.of(link_keys(link) + "diagnosed", 0, round.now);
    looked_bad = look_bad(loads) ? until : looked_bad;
    const bool is_open =
        std::ranges::any_of(keys, [&](const std::string& key) { return round.alerts.has_source(key, kSource); });
    if (until < diagnosed + kDiagnoseEvery ||
        (looked_bad <= diagnosed && !is_open && without_cause(round, link).empty())) {
        return;
    }
    diagnosed = until;

    const LinkInput input{round.history, round.config.get<Network>(), round.now, Detail::of_users()};
    const TimeRange window{std::min(loads.front().range.since, until - kWindow), until};
    const auto trouble = trouble_of(input, link, report_on(input, link, window, 0, LinkSeconds::counted));
    for (Finding* finding : trouble && trouble->cause ? without_cause(round, link) : std::vector<Finding*>{}) {
        const auto services = names_in(*finding, "service");
        const auto is_its_victim = [&](const Victim& victim) {
            return std::ranges::count(services, victim.party.service) > 0;
        };
        if (trouble && (finding->kind != "sla" || std::ranges::any_of(trouble->victims, is_its_victim))) {
            tell(*finding, link.name, *trouble);
        }
    }
    const auto key = trouble ? key_for(round, link, *trouble) : std::nullopt;
    for (const auto& other : keys) {
        if (other != key && round.alerts.has_source(other, kSource)) {
            const Seconds last_heard = round.alerts.find(other)->sources.at(kSource).last_heard;
            round.alerts.release(other, kSource, last_heard, key && other == keys[2] ? 0 : kLingers);
        }
    }
    if (key && trouble) {
        Finding* finding = round.alerts.find(*key);
        // What the link's page already says needs no second finding.
        if (finding == nullptr && round.alerts.find(keys[0]) == nullptr &&
            (key != keys[2] || round.alerts.find(keys[1]) == nullptr)) {
            finding = &round.alerts.open(draft(*key, key == keys[0], key != keys[2], link, *trouble, until - 1));
        }
        if (finding != nullptr) {
            AlertState::confirm(*finding, kSource, trouble->range.until, kWindow + kLingers);
        }
    }
    round.alerts.close_lapsed(link_keys(link) + "loss", until);
}

}  // namespace inquest
