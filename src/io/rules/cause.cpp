#include "io/rules/cause.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "base/units.h"
#include "core/own_host.h"
#include "io/model/errors.h"
#include "io/query/neighbours.h"
#include "io/query/storage.h"

namespace inquest {
namespace {

constexpr Seconds kLatestMinutes = 5 * kMinute;

struct NamedPart {
    const char* name;
    const char* words;
    double io::Parts::* ns;
};

constexpr std::array kNamedParts{NamedPart{"queue", "in the client's queue", &io::Parts::queue_ns},
                                 NamedPart{"network", "in the network", &io::Parts::network_ns},
                                 NamedPart{"server", "in the server", &io::Parts::server_ns}};
constexpr std::array kPartsOfDisks{NamedPart{"queue", "in this host's queue", &io::Parts::queue_ns},
                                   NamedPart{"device", "in the device", &io::Parts::server_ns}};

std::span<const NamedPart> parts_at(const io::Place& place) {
    return is_local_disk(place.server) ? std::span<const NamedPart>(kPartsOfDisks) : kNamedParts;
}

// The latest incident that has lasted, or else the worst of what there is.
std::optional<io::PlacedEpisode> present_among(std::vector<io::PlacedEpisode> episodes, const Afflicted& afflicted) {
    std::erase_if(episodes, [&](const io::Episode& each) {
        return afflicted.states.empty() ? each.state == rpc::kLockWait
                                        : std::ranges::count(afflicted.states, each.state) == 0;
    });
    if (episodes.empty()) {
        return std::nullopt;
    }
    // Of those that go on side by side, the worst.
    constexpr Seconds kSameEnd = 5;
    return *std::ranges::max_element(episodes, [](const io::Episode& a, const io::Episode& b) {
        const auto rank = [](const io::Episode& each) { return each.is_usual ? 0 : each.has_lasted ? 2 : 1; };
        return rank(a) != rank(b) ? rank(a) < rank(b) : rank(a) == 2 && a.range.until + kSameEnd < b.range.until;
    });
}

std::string sentence_about(const io::PlacedEpisode& episode) {
    const auto parts = episode.latency.mean_parts();
    const auto usual = episode.latency.usual_mean_parts();
    const auto named_parts = parts_at(episode.place);
    const auto blamed = std::ranges::find(named_parts, io::cause_of(episode.state), &NamedPart::name);
    auto text = io::in_words(episode, episode.place_in_words);
    text.front() = static_cast<char>(std::toupper(text.front()));
    if (blamed == named_parts.end() || !parts || !usual || episode.waited_ns >= 2 * kNsPerSecond ||
        (*parts).*blamed->ns <= (*usual).*blamed->ns) {
        return fmt::format("{}. {}", text, io::figures_in_words(episode));
    }
    const bool says_more = io::is_congested(episode.state) || episode.state == rpc::kServerRestarting;
    return fmt::format("The cause is {}: {} per request, up from {}.{}", blamed->words,
                       format_duration_ns((*parts).*blamed->ns), format_duration_ns((*usual).*blamed->ns),
                       says_more ? fmt::format(" {}.", text) : "");
}

void add_figures(Evidence& evidence, const io::PlacedEpisode& episode) {
    const auto named = [](std::string_view name) { return name.empty() ? Evidence() : Evidence(name); };
    const io::Latency& latency = episode.latency;
    evidence["state"] = episode.state;
    evidence["cause"] = named(io::cause_of(episode.state));
    evidence["error"] = named(episode.error);
    evidence["usual_ms"] = rounded(latency.usual_ns() / 1e6);
    evidence["mean_ms"] = rounded(latency.mean_ns() / 1e6);
    evidence.erase("parts");
    const auto parts = latency.mean_parts();
    if (const auto usual = latency.usual_mean_parts(); parts && usual && episode.state != rpc::kUncertain) {
        for (const auto& part : parts_at(episode.place)) {
            evidence["parts"][part.name] = {{"usual_ms", rounded((*usual).*part.ns / 1e6)},
                                            {"mean_ms", rounded((*parts).*part.ns / 1e6)}};
        }
    }
}

std::string text_member(const Evidence& evidence, const char* name) {
    return evidence.contains(name) && evidence[name].is_string() ? evidence[name].get<std::string>() : "";
}

}  // namespace

std::optional<io::PlacedEpisode> follow_cause(Finding& finding, const Round& round, const Afflicted& afflicted,
                                              Seconds until, const std::string& opening) {
    auto evidence = Evidence::parse(finding.evidence);
    const auto earlier_state = text_member(evidence, "state");
    auto where = afflicted.where;
    if (!afflicted.tenant.empty()) {
        where.push_back({"tenant", afflicted.tenant});
    }
    const TimeRange range{std::clamp(finding.started_at, until - kLatestMinutes, until - 1), until};
    auto episode = present_among(io::study(round.history, round.config, where, range).episodes, afflicted);
    if ((!episode || episode->is_usual) && earlier_state.empty()) {
        episode =
            present_among(io::study(round.history, round.config, where, range, io::kUnusualRatio).episodes, afflicted);
    }
    // What is always slow explains a breach, and never a rise.
    if (!episode || (episode->is_usual && finding.kind != "sla")) {
        return std::nullopt;
    }
    const bool is_news = episode->state != earlier_state || episode->error != text_member(evidence, "error") ||
                         afflicted.tenant != text_member(evidence, "diagnosed");
    if (!is_news || (!earlier_state.empty() && !episode->has_lasted)) {
        return episode;
    }
    const auto& server = episode->place.server;
    const auto earlier_cause = finding.only("cause");
    const auto cause = io::cause_of(episode->state);
    add_figures(evidence, *episode);
    evidence["diagnosed"] = afflicted.tenant;
    evidence["text"] = fmt::format(
        "{} {}",
        opening.empty() ? fmt::format("Since {}, {} had trouble on {}.",
                                      format_time(std::max(finding.started_at, episode->range.since)),
                                      afflicted.tenant.empty() ? "requests have" : afflicted.tenant + " has", server)
                        : opening,
        sentence_about(*episode));
    evidence["neighbours"] = Evidence::array();
    evidence["own_load_rose"] = false;
    finding.evidence = evidence_text(evidence);
    finding.about.erase("cause");
    finding.concerns("cause", cause);
    finding.concerns("server", server);
    if (io::may_come_from_load(episode->state) && !episode->is_usual && episode->onset) {
        add_neighbours(finding, round, server, {*episode->onset, until},
                       io::hosts_that_may_cause(episode->place, episode->state), "Load rose");
    }
    if (!earlier_cause.empty() && earlier_cause != cause) {
        add_sentence(finding, fmt::format("Earlier in this finding, the cause was '{}'.", earlier_cause));
    }
    return episode;
}

void add_neighbours(Finding& finding, const Round& round, const std::string& server, TimeRange during,
                    const std::vector<Condition>& hosts, std::string_view opening) {
    auto evidence = Evidence::parse(finding.evidence);
    const auto own = evidence.contains("diagnosed") ? text_member(evidence, "diagnosed") : finding.only("tenant");
    std::vector<Evidence> entries;
    std::vector<std::string> phrases;
    std::vector<std::string> own_sentences;
    for (const auto& rise : io::load_rises(round.history, round.config, server, during, hosts)) {
        if (rise.tenant == own) {
            evidence["own_load_rose"] = true;
            own_sentences.push_back(
                fmt::format("The load of {} itself rose on {} ({}).", own, rise.host, rise.figures()));
            continue;
        }
        entries.push_back({{"tenant", rise.tenant},
                           {"host", rise.host},
                           {"before_iops", rounded(rise.before_iops)},
                           {"iops", rounded(rise.iops)},
                           {"before_bits_per_second", rounded(rise.before_bits_per_second)},
                           {"bits_per_second", rounded(rise.bits_per_second)}});
        phrases.push_back(fmt::format("{} on {} ({})", rise.tenant, rise.host, rise.figures()));
    }
    finding.evidence = evidence_text(evidence);
    add_list(finding, "neighbours", entries, opening, std::move(phrases));
    std::ranges::for_each(own_sentences, [&](const std::string& sentence) { add_sentence(finding, sentence); });
}

}  // namespace inquest
