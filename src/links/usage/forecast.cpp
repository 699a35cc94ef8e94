#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/tabulate.h"
#include "links/query/link_tables.h"
#include "links/usage/grouping.h"
#include "links/usage/month.h"
#include "links/usage/percentile.h"
#include "links/usage/queries.h"
#include "links/usage/trend.h"
#include "teams/owner_fields.h"

namespace inquest::usage {
namespace {

constexpr Seconds kWeek = 7 * kDay;
constexpr Seconds kRecentWeeks = 4 * kWeek;
constexpr Seconds kMonth = 2'629'800;

// What a link was asked to carry, in bits a second: its frames, and the bytes that it lost.
struct Demand {
    std::map<Seconds, double> hourly;
    double over_hourly = 1;  // The five-minute rates' percentile over the hours'.
    bool has_slots = false;
    bool is_counted = false;
    std::optional<double> capacity;
    double full_share = 0;  // Of the recent hours.
};

std::optional<double> demand_in(const Slot& slot, Seconds length, bool needs_switch) {
    const auto rate = slot.balance.bits_per_second();
    if (!rate || 2 * slot.balance.seconds < length || (needs_switch && !slot.balance.switch_bytes)) {
        return std::nullopt;
    }
    return *rate + 8 * static_cast<double>(slot.lost_bytes) / static_cast<double>(slot.balance.seconds);
}

// Old history has only hours, and their peaks are lower, so the trend is that of hours throughout. Agents alone see
// less than a switch, so the two are not mixed either.
Demand demand_of(const LinkConfig& link, std::span<const Hour> hours) {
    const auto has_count = [](const Hour& hour) {
        return std::ranges::any_of(hour.slots, [](const Slot& slot) { return slot.balance.switch_bytes.has_value(); });
    };
    const auto counted = std::ranges::count_if(hours, has_count);
    Demand demand{.is_counted = counted > 0 && (counted * kHour >= static_cast<Seconds>(kLeastDays) * kDay ||
                                                2 * counted > std::ssize(hours))};
    std::vector<double> of_slots;
    std::vector<double> of_hours;
    std::array<double, 2> recent{};
    for (const auto& hour : hours) {
        demand.capacity = link.capacity_bits_per_second ? link.capacity_bits_per_second
                          : hour.capacity               ? hour.capacity
                                                        : demand.capacity;
        std::vector<double> rates;
        for (const auto& slot : hour.slots) {
            if (const auto rate = demand_in(slot, hour.is_coarse ? kHour : kSlot, demand.is_counted)) {
                rates.push_back(*rate);
            }
        }
        if (rates.size() < (hour.is_coarse ? 1 : kSlots / 2)) {
            continue;
        }
        const double mean = demand.hourly[hour.start] =
            std::reduce(rates.begin(), rates.end()) / static_cast<double>(rates.size());
        if (hour.start >= hours.back().start - kRecentWeeks) {
            ++recent.at(demand.capacity && mean >= ledger::kFullLink * *demand.capacity ? 1 : 0);
            if (!hour.is_coarse) {
                of_slots.insert(of_slots.end(), rates.begin(), rates.end());
                of_hours.push_back(mean);
            }
        }
    }
    demand.full_share = recent[1] / std::max(1., recent[0] + recent[1]);
    demand.has_slots = std::ssize(of_hours) * kHour >= std::min(kWeek, std::ssize(demand.hourly) * kHour);
    if (const double hourly = Percentile95::of(of_hours).value_or(0); demand.has_slots && hourly > 0) {
        demand.over_hourly = Percentile95::of(of_slots).value_or(hourly) / hourly;
    }
    return demand;
}

struct Outlook {
    std::optional<double> level;
    std::optional<Trend> trend;
    std::optional<Trend::Crossing> crossing;
    std::string sentence;
};

std::string trend_in_words(const std::string& link, const Demand& demand, const Trend& trend,
                           const UtcOffsets& offsets) {
    const auto date = [&](Seconds time) { return local_date(time, offsets); };
    const double percent = 100 * std::abs(trend.growth_per_month);
    if (!trend.is_rising) {
        return trend.is_shrinking
                   ? fmt::format("{} shrinks by {:.1f}% a month, so it gets no date.", link, percent)
                   : fmt::format(
                         "Since {}, {} has shown no growth that stands out from its ups and downs, so it gets no date.",
                         date(trend.bend.value_or(demand.hourly.begin()->first)), link);
    }
    const auto growth = fmt::format("{} grows by {:.1f}% a month", link, percent);
    if (!trend.crossing) {
        return growth + (demand.capacity ? ", and at that pace will not be full within five years."
                                         : ". Give it a `capacity` to get a date.");
    }
    const auto [likely, earliest, latest] = *trend.crossing;
    return fmt::format("{}. If that goes on, its demand reaches its capacity {}, most likely about {}.{}", growth,
                       latest ? fmt::format("between {} and {}", date(earliest), date(*latest))
                              : fmt::format("on {} or later", date(earliest)),
                       date(likely),
                       trend.is_unsettled
                           ? " Its level has only just changed, so the range also covers a return to the earlier one."
                           : "");
}

// What was measured comes before any fit: a full link carries no more, and so looks flat.
Outlook outlook_of(const std::string& link, const Demand& demand, const UtcOffsets& offsets, Seconds end) {
    constexpr double kSaturated = 0.97;
    if (demand.hourly.empty()) {
        return {.sentence = fmt::format(
                    "No whole hour of {} is known in this range, so it has too little history for a forecast.", link)};
    }
    const Seconds known_until = demand.hourly.rbegin()->first + kHour;
    std::vector<double> last_week;
    std::transform(demand.hourly.lower_bound(known_until - kWeek), demand.hourly.end(), std::back_inserter(last_week),
                   [](const auto& each) { return each.second; });
    const double hourly = Percentile95::of(last_week).value_or(0);
    Outlook outlook{hourly * demand.over_hourly};
    if (known_until < end - 2 * kWeek) {
        outlook.sentence =
            fmt::format("Nothing is known of {} since {}, so it gets no date.", link, local_date(known_until, offsets));
        return outlook;
    }
    outlook.trend = trend_of(
        demand.hourly, demand.capacity ? std::optional(*demand.capacity / demand.over_hourly) : std::nullopt, end);
    const double use = demand.capacity ? outlook.level.value_or(0) / *demand.capacity : 0;
    if (use >= kSaturated && std::ssize(last_week) * kHour >= kDay) {
        outlook.crossing = {end, end, end};
        outlook.sentence = fmt::format("{} is already full: in the last week, its demand was {:.0f}% of its capacity.",
                                       link, 100 * use);
    } else if (outlook.trend) {
        outlook.level = outlook.trend->level * demand.over_hourly;
        outlook.crossing = outlook.trend->crossing;
        outlook.sentence =
            outlook.crossing && outlook.crossing->latest == end
                ? fmt::format(
                      "By its trend, the demand on {} has reached its capacity, though the last week was quieter.",
                      link)
                : trend_in_words(link, demand, *outlook.trend, offsets);
    } else {
        outlook.sentence = fmt::format("{} has too little history for a forecast: {} of the {} days that it needs.",
                                       link, std::min(demand.hourly.size() / 24, kLeastDays - 1), kLeastDays);
    }
    if (use >= ledger::kFullLink && use < kSaturated) {
        outlook.sentence += fmt::format(" It is nearly full already, at {:.0f}% in the last week.", 100 * use);
    }
    return outlook;
}

void add_forecast_notes(Table& table, const std::string& link, const Demand& demand, const std::optional<Trend>& trend,
                        const Query& query) {
    const auto note = [&](const std::string& text) { table.notes.push_back(fmt::format("{}: {}", link, text)); };
    if (demand.hourly.empty()) {
        return;
    }
    if (!demand.is_counted) {
        note("no switch's count checks this, and agents that were added over time look like growth");
    }
    if (!demand.has_slots) {
        note("recent history has only whole hours, so the percentile is of hourly rates, which are lower");
    }
    if (constexpr double kOftenFull = 0.02; demand.full_share >= kOftenFull) {
        note(fmt::format(
            "it was full in {:.0f}% of its recent hours, and senders slow down then, so their demand may be higher",
            100 * demand.full_share));
    }
    if (trend && trend->bend) {
        note("its growth has changed, so only the time since " + local_date(*trend->bend, query.utc_offsets) +
             " counts");
    }
    if (trend && !trend->steps.empty()) {
        std::vector<std::string> dates;
        std::ranges::transform(trend->steps, std::back_inserter(dates),
                               [&](Seconds time) { return local_date(time, query.utc_offsets); });
        note(fmt::format("its level changed at once around {}, which does not count as growth", join(dates, ", ")));
    }
}

// Compares the mean rates of the first and the last whole weeks.
void add_growers(Table& section, const QueryInput& input, const LinkConfig& link, TimeRange known,
                 const std::vector<std::string>& by) {
    using enum Column::Kind;
    using Rates = std::array<double, 2>;
    const Seconds length = std::min(kRecentWeeks, round_down(known.length() / 2, kWeek));
    const std::array periods{TimeRange{known.since, known.since + length},
                             TimeRange{known.until - length, known.until}};
    Grouping grouping(input, by);
    std::vector<Rates> of_groups;
    Rates unexplained{};
    bool is_counted = true;
    for (std::size_t side = 0; side < periods.size(); ++side) {
        const auto hours = read_hours(hours_input(input), link, periods.at(side), true).hours;
        double watched = 0;
        ledger::Balance counted;
        for (const auto& hour : hours) {
            for (const auto& slot : hour.slots) {
                watched += static_cast<double>(slot.watched_seconds);
                counted.add(slot.balance.switch_bytes && slot.watched_seconds > 0 ? slot.balance : ledger::Balance{});
            }
        }
        if (2 * watched < static_cast<double>(length)) {
            section.notes.push_back(link.name +
                                    ": agents did not watch enough of its first or last weeks to say who grew");
            return;
        }
        is_counted = is_counted && 2 * counted.seconds >= length;
        unexplained.at(side) = 8 * static_cast<double>(counted.unexplained_bytes().value_or(0)) /
                               static_cast<double>(std::max<Seconds>(1, counted.seconds));
        grouping.read(hours, [&](const Hour&, std::size_t group, bool, std::span<const std::uint64_t> moved) {
            of_groups.resize(std::max(of_groups.size(), group + 1));
            of_groups[group].at(side) += 8 * static_cast<double>(std::reduce(moved.begin(), moved.end())) / watched;
        });
    }
    std::vector<std::pair<std::vector<std::string>, Rates>> lines;
    lines.reserve(of_groups.size() + 1);
    for (std::size_t group = 0; group < of_groups.size(); ++group) {
        lines.emplace_back(grouping.keys_of(group), of_groups[group]);
    }
    if (is_counted && !by.empty() && conditions_on_owners(input.query).empty()) {
        lines.emplace_back(std::vector<std::string>(by.size(), "(unexplained)"), unexplained);
    }
    std::ranges::stable_sort(lines, std::greater{}, [](const auto& line) { return line.second[1] - line.second[0]; });
    lines.resize(input.query.limit == 0 ? lines.size() : std::min(lines.size(), input.query.limit));
    const double months = static_cast<double>(periods[1].since - periods[0].since) / kMonth;
    for (const auto& [keys, rates] : lines) {
        std::vector<Figure> figures{{{"link"}, link.name}};
        for (std::size_t i = 0; i < by.size(); ++i) {
            figures.push_back({key_column(by[i]), key_cell(key_column(by[i]), keys[i])});
        }
        figures.insert(figures.end(),
                       {{{"before_bits_per_second", bits_per_second}, rates[0]},
                        {{"bits_per_second", bits_per_second}, rates[1]},
                        {{"monthly_rise_bits_per_second", bits_per_second}, (rates[1] - rates[0]) / months}});
        add_row(section, figures);
    }
}

Table answer_forecast(const QueryInput& input) {
    using enum Column::Kind;
    const Query& query = input.query;
    if (query.every > 0) {
        throw bad_input("a forecast is not a series", "use `inquest links --every`");
    }
    const auto by = asked_fields(input);
    const Seconds end = std::min(query.range.until, query.now);
    Table table{.range = query.range, .columns = {{"link"}}};
    check_owner_filters(table, input);
    Table growers{.name = "growth", .title = "How each one's mean rate changed, from the first weeks to the last:"};
    std::vector<std::pair<Seconds, std::string>> sentences;
    const auto day_of = [&](Seconds instant) { return query.utc_offsets.step_around(instant, kDay); };
    for (const auto* link : asked_links(input)) {
        const auto demand = demand_of(*link, read_hours(hours_input(input), *link, query.range, false).hours);
        const auto [level, trend, crossing, outlook] = outlook_of(link->name, demand, query.utc_offsets, end);
        add_row(
            table,
            {{{"link"}, link->name},
             {{"capacity_bits_per_second", bits_per_second}, optional_cell(demand.capacity)},
             {{"p95_bits_per_second", bits_per_second}, optional_cell(level)},
             {{"growth_per_month", share}, trend ? Cell(std::round(trend->growth_per_month * 1e4) / 1e4 + 0.) : Cell{}},
             {{"full_on", time}, crossing ? Cell(day_of(crossing->likely).since) : Cell{}},
             {{"full_on_earliest", time}, crossing ? Cell(day_of(crossing->earliest).since) : Cell{}},
             {{"full_on_latest", time}, crossing && crossing->latest ? Cell(day_of(*crossing->latest).since) : Cell{}},
             {{"outlook", text, true}, outlook}});
        sentences.emplace_back(crossing ? crossing->likely : kAllTime.until, outlook);
        add_forecast_notes(table, link->name, demand, trend, query);
        if (trend) {
            add_growers(growers, input, *link,
                        {std::min(trend->bend.value_or(demand.hourly.begin()->first),
                                  demand.hourly.rbegin()->first - 2 * kWeek),
                         demand.hourly.rbegin()->first + kHour},
                        by);
        }
    }
    // The link that is full first is the headline.
    std::ranges::stable_sort(sentences, {}, [](const auto& each) { return each.first; });
    table.title = sentences.empty() ? "There is no [[link]] to forecast." : sentences.front().second;
    for (std::size_t i = 1; i < sentences.size(); ++i) {
        if (sentences[i].first == kAllTime.until) {
            table.notes.push_back(sentences[i].second);
        }
    }
    if (!conditions_on_owners(query).empty()) {
        table.notes.emplace_back("--where filters whose rates are shown; the forecast still covers the whole link");
    }
    note_unmatched_owners(table, input, traffic::dataset(), conditions_on_owners(query), !growers.rows.empty());
    table.sections.push_back(std::move(growers));
    return table;
}

}  // namespace
}  // namespace inquest::usage

inquest::QueryKind inquest::forecast_query() {
    return {.name = "forecast",
            .summary = "How fast each link's demand grows, who is behind it, and when it reaches the capacity",
            .fields = usage::owner_field_names(),
            .lacks = {"every"},
            .can_be_limited = true,
            .usual_range = [](Query& query) { return last_days(query, 365); },
            .usual_since = "365d",
            .answer = usage::answer_forecast};
}
