#include "links/query/story.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "core/tabulate.h"
#include "links/query/link_tables.h"

namespace inquest {
namespace {

using enum Trouble::Kind;

std::string rate_text(double bits_per_second) {
    return format_bits_per_second(std::round(bits_per_second));
}

std::string percent(double share) {
    return fmt::format("{:.{}f}%", 100 * share, share < 0.1 ? 1 : 0);
}

std::string name_of(const Party& party) {
    const bool is_end_user = !party.service.empty() && party.uid.empty();
    return is_end_user             ? fmt::format("{} through {}", party.user, party.service)
           : party.service.empty() ? party.user
                                   : party.service;
}

// "bob (rsync in slurm:7 on ny-1)".
std::string full_name(const Party& party) {
    if (party.user == kOthers) {
        return "others";
    }
    std::vector<std::string> words;
    for (const auto& [word, text] : {std::pair{"", &party.program}, {"in ", &party.job}, {"on ", &party.host}}) {
        if (!text->empty()) {
            words.push_back(word + *text);
        }
    }
    return fmt::format("{} ({})", name_of(party), join(words, " "));
}

std::string describe_first_seen(const Trouble& trouble) {
    return format_time(trouble.first_seen) + (trouble.began_earlier ? " or earlier" : "");
}

std::string describe_prelude(const Trouble& trouble) {
    return trouble.first_seen == trouble.range.since
               ? ""
               : fmt::format(" The link had already been {} since {}.", trouble.kind == full ? "full" : "in that state",
                             describe_first_seen(trouble));
}

std::string describe_time(const Trouble& trouble) {
    const auto since =
        trouble.first_seen == trouble.range.since ? describe_first_seen(trouble) : format_time(trouble.range.since);
    return trouble.goes_on ? "Since " + since : fmt::format("From {} to {}", since, format_time(trouble.range.until));
}

std::string describe_state(const std::string& link, const Trouble& trouble) {
    const std::vector<std::string> classes(trouble.classes.begin(), trouble.classes.end());
    const auto place = classes.empty() ? link : fmt::format("the class {} of {}", join(classes, " and "), link);
    const auto* const be = trouble.goes_on ? "has been" : "was";
    const auto* const lose = trouble.goes_on ? "has lost" : "lost";
    switch (trouble.kind) {
        case full: return fmt::format("{} {} full", place, be);
        case full_class: return fmt::format("{} {} full at {}", place, be, rate_text(trouble.delivered));
        case limited:
            return trouble.discards > 0 && trouble.lost_share < kNotableLoss
                       ? fmt::format("the switch of {} {} {} packets", link,
                                     trouble.goes_on ? "has discarded" : "discarded", format_count(trouble.discards))
                       : fmt::format("{} {} full below its capacity, at {}", place, be, rate_text(trouble.delivered));
        case bursts: return fmt::format("{} {} {} of its bytes to bursts", place, lose, percent(trouble.lost_share));
        case loss: break;
    }
    return fmt::format("{} {} {} of its bytes", place, lose, percent(trouble.lost_share));
}

std::string describe_victim(const Victim& victim) {
    std::vector<std::string> harms;
    if (victim.lost_share >= kNotableLoss) {
        harms.push_back(fmt::format("lost {} of its bytes", percent(victim.lost_share)));
    }
    if (victim.was_slowed) {
        harms.push_back(
            fmt::format("fell from {} to {}", rate_text(victim.before.value_or(0)), rate_text(victim.during)));
    }
    const Party& party = victim.party;
    return fmt::format("{} {}", party.user == kOthers ? "others" : name_of(party) + " on " + party.host,
                       join(harms, " and "));
}

std::string describe_cause(const std::string& link, const Trouble& trouble) {
    const auto opening = fmt::format("{}, {}", describe_time(trouble), describe_state(link, trouble));
    if (!trouble.cause) {
        return opening + (trouble.kind == loss ? ", and nothing shows that anybody's traffic is the cause."
                                               : ", and no one user can be named as the cause.");
    }
    const Cause& cause = *trouble.cause;
    const auto deed =
        trouble.kind == bursts ? "sent at up to " + rate_text(cause.offered)
        : cause.before > cause.offered / 100
            ? fmt::format("went from {} to {}", rate_text(cause.before.value_or(0)), rate_text(cause.offered))
        : cause.before ? "began to send " + rate_text(cause.offered)
                       : fmt::format("offered {}, {} of the load", rate_text(cause.offered), percent(cause.share));
    return fmt::format("{}: {} {}.", opening, full_name(cause.party), deed);
}

std::string describe_harm(const Trouble& trouble) {
    constexpr std::ptrdiff_t kMostNamed = 2;
    const auto& victims = trouble.victims;
    const auto others = std::ranges::count(victims, false, &Victim::is_cause);
    if (others == 0) {
        return victims.empty() || victims.front().party.user == kOthers
                   ? ""
                   : fmt::format("It is known to have hurt only itself: {}.", describe_victim(victims.front()));
    }
    std::vector<std::string> parts;
    std::transform(victims.begin(), victims.begin() + std::min(others, kMostNamed), std::back_inserter(parts),
                   describe_victim);
    if (others > kMostNamed) {
        parts.push_back(fmt::format("{} more {} hurt", others - kMostNamed, others - kMostNamed == 1 ? "was" : "were"));
    }
    return fmt::format("{}, {}.", trouble.kind == loss ? "Of its users" : "As a result", join(parts, "; "));
}

}  // namespace

std::string story_of(const std::string& link, const Trouble& trouble) {
    const auto harm = describe_harm(trouble);
    return describe_cause(link, trouble) + (harm.empty() ? "" : " " + harm) + describe_prelude(trouble);
}

Table hurt_section(const std::optional<Trouble>& trouble, const Query& query) {
    using enum Column::Kind;
    Table section{.name = "hurt"};
    for (const auto& victim : trouble ? trouble->victims : std::vector<Victim>{}) {
        if (query.limit > 0 && section.rows.size() == query.limit) {
            section.notes.push_back(
                fmt::format("{} more were hurt; --limit 0 lists all", trouble->victims.size() - query.limit));
            break;
        }
        const Party& party = victim.party;
        std::vector<Figure> figures;
        for (const auto& [name, text] : {std::pair{"user", &party.user},
                                         {"uid", &party.uid},
                                         {"program", &party.program},
                                         {"job", &party.job},
                                         {"host", &party.host},
                                         {"service", &party.service}}) {
            auto column = key_column(name);
            column.detail = column.name == "uid";
            figures.push_back({column, key_cell(column, *text)});
        }
        const auto lost = victim.lost_bytes;
        figures.insert(figures.end(), {{{"lost_bytes", bytes}, lost ? Cell(static_cast<std::int64_t>(*lost)) : Cell{}},
                                       {{"loss", share}, lost ? Cell(victim.lost_share) : Cell{}},
                                       {{"before_bits_per_second", bits_per_second}, optional_cell(victim.before)},
                                       {{"bits_per_second", bits_per_second}, victim.during},
                                       {{"is_cause", flag}, std::int64_t{victim.is_cause ? 1 : 0}}});
        add_row(section, figures);
        section.title = "Who lost bytes or rate:";
    }
    return section;
}

Table subscribers_section(const Rows& subscribers, const Query& query) {
    using enum Column::Kind;
    namespace measure = ledger::subscribers;
    Table section;
    if (!subscribers.empty()) {
        Scanned scanned{.keys = subscribers.keys()};
        scanned.steps.emplace(0, subscribers);
        const auto missed = [](const Rows& rows, std::size_t row, TimeRange) {
            return rows.value(row, measure::known_bytes) > 0
                       ? Cell(static_cast<std::int64_t>(rows.value(row, measure::missed_bytes)))
                       : Cell{};
        };
        section = tabulate(scanned, query.limit,
                           {stored_measure(measure::dataset(), measure::received_bytes, bytes),
                            {{"missed_bytes", bytes}, missed},
                            stored_measure(measure::dataset(), measure::silent_seconds, seconds,
                                           subscribers.total(measure::silent_seconds) == 0)});
        section.columns[section.column("uid")].detail = true;
        section.title = "Subscribers of its multicast groups:";
    }
    section.name = "subscribers";
    return section;
}

}  // namespace inquest
