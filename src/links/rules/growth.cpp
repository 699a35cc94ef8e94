#include "links/rules/growth.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "alerting/rises.h"
#include "base/units.h"
#include "core/select.h"
#include "links/query/claim.h"
#include "links/query/comparison.h"
#include "links/rules/troubles.h"

namespace inquest {
namespace {

Rates rates_of(const Comparison::Side& side, const LinkReport& report) {
    const auto rate = [&](auto bytes) {
        return std::max(0.0, 8 * static_cast<double>(bytes) / static_cast<double>(side.seconds));
    };
    Rates rates{{{"(unexplained)", ""}, rate(report.total().balance.unexplained_bytes().value_or(0))}};
    const auto rows = regroup(side.entries, {"user", "service", "basis"}, {});
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto user = rows.key(row, 2) == ledger::basis::kServer ? ledger::kUnwatched : rows.key(row, 0);
        rates[{std::string(user), std::string(rows.key(row, 1))}] += rate(rows.value(row, ledger::bytes));
    }
    return rates;
}

// Whether enough crossed the link that could not be compared to hide the true cause.
bool leaves_out_much(const Comparison& compared, const LinkPeriod& total) {
    constexpr std::uint64_t kPartsOfLink = 20;
    const auto all = total.entries.total(ledger::bytes);
    return all - std::min(all, compared.after.entries.total(ledger::bytes)) > all / kPartsOfLink;
}

bool is_mostly_proved(const std::string& user, const LinkPeriod& total) {
    const auto rows = regroup(total.entries, {"user", "basis"}, {});
    std::uint64_t all = 0;
    std::uint64_t own = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (rows.key(row, 0) == user && names_a_person(user, rows.key(row, 1))) {
            all += rows.value(row, ledger::bytes);
            own += rows.value(row, ledger::sure_bytes) + rows.value(row, ledger::unconfirmed_bytes);
        }
    }
    return own > all / 2;
}

}  // namespace

void add_growing_users(Finding& finding, const History& history, const Config& config, const std::string& link,
                       TimeRange during, Seconds now) {
    const LinkInput input{history, config.get<Network>(), now, {{"host"}}};
    const auto report = [&](TimeRange range) {
        return report_on(input, link_named(input.network, link), range, 0, LinkSeconds::counted);
    };
    const auto before = report(just_before(during));
    const auto after = report(during);
    const auto total = after.total();
    const auto claim = claim_about(after, total);
    const auto compared = compare(before, after);
    const bool is_known = claim.trusts_rows() && compared.before.seconds > 0 && compared.after.seconds > 0;
    const auto rises = is_known ? rises_between(rates_of(compared.before, before), rates_of(compared.after, after))
                                : std::vector<Rise>{};
    const auto trouble =
        finding.severity == kPage ? trouble_of(input, link_named(input.network, link), after) : std::nullopt;
    const bool has_story = trouble && (trouble->cause || trouble->hurts_others());
    if (has_story) {
        tell(finding, link, *trouble);
    }
    const bool is_told = has_story && trouble->cause;
    std::vector<Evidence> entries;
    std::vector<std::string> phrases;
    for (const auto& rise : rises) {
        const auto& [user, service] = rise.who;
        entries.push_back({{"user", user},
                           {"service", service.empty() ? Evidence() : Evidence(service)},
                           {"before_bits_per_second", rounded(rise.before)},
                           {"bits_per_second", rounded(rise.during)}});
        phrases.push_back(fmt::format("{}{} ({} to {})", user, service.empty() ? "" : " through " + service,
                                      format_bits_per_second(std::round(rise.before)),
                                      format_bits_per_second(std::round(rise.during))));
    }
    add_list(finding, "grew", entries, "Traffic rose", is_told ? std::vector<std::string>{} : phrases);
    if (is_told) {
        return;
    }
    const bool is_partial = is_known && leaves_out_much(compared, total);
    if (is_partial) {
        add_sentence(finding, "Hosts that were not watched both before and now could not be compared.");
    }
    const bool names_the_cause = !rises.empty() && is_mostly_proved(rises.front().who.first, total);
    if (!claim.sentence.empty() && (is_partial || (!names_the_cause && claim.user.empty()))) {
        add_sentence(finding, claim.sentence);
    }
}

}  // namespace inquest
