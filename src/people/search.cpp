#include <algorithm>

#include "base/error.h"
#include "core/select.h"
#include "core/tabulate.h"
#include "links/model/settings.h"
#include "people/name_index.h"
#include "people/queries.h"

namespace inquest {
namespace {

constexpr Seconds kLongestSearch = 400 * kDay;

bool is_same_letter(char a, char b) {
    return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

// From 0 for the very name to 3 for a part of it. 4242 is as good as slurm:4242, and a file's name as its path.
std::optional<int> distance(std::string_view typed, std::string_view text) {
    const auto found = std::ranges::search(text, typed, is_same_letter);
    if (found.empty()) {
        return std::nullopt;
    }
    const auto last_part = text.substr(text.find_last_of(":/") + 1);
    const auto begins = [&](std::string_view part) {
        return std::ranges::equal(part.substr(0, typed.size()), typed, is_same_letter);
    };
    return text == typed                                                                            ? 0
           : (begins(last_part) && last_part.size() == typed.size()) || text.size() == typed.size() ? 1
           : begins(text) || begins(last_part)                                                      ? 2
                                                                                                    : 3;
}

Table answer_search(const QueryInput& input, NameIndex& index) {
    using enum Column::Kind;
    const Query& query = input.query;
    check_fields(query.by, query.where, {});
    if (std::min(query.range.until, query.now) - query.range.since > kLongestSearch) {
        throw bad_input("a search may be about 400 days at most");
    }
    const auto typed = printable(trim(query.subject));
    struct Found {
        int distance;
        TimeRange seen;
    };
    std::map<Name, Found> found;
    const auto consider = [&](const Name& name, TimeRange seen) {
        if (const auto off = distance(typed, name.text); off || distance(typed, name.about)) {
            found.try_emplace(name, Found{off.value_or(4), seen}).first->second.seen.until = seen.until;
        }
    };
    for (const auto& [range, names] : index.names_in(input)) {
        std::ranges::for_each(*names, [&, seen = range](const Name& name) { consider(name, seen); });
    }
    for (const auto& link : input.config.get<Network>().links) {
        consider({"link", link.name}, query.range);
    }
    std::vector<std::pair<Name, Found>> best(found.begin(), found.end());
    // Most users are tenants too, and a user's page says more.
    std::ranges::stable_sort(best, {}, [](const auto& each) {
        return std::tuple(each.second.distance, each.first.text.size(), each.first.kind == "tenant");
    });
    best.resize(query.limit == 0 ? best.size() : std::min(best.size(), query.limit));
    Table table{.range = query.range,
                .columns = {{"kind"}, {"name"}, {"about"}, {"since", time}, {"until", time}},
                .summary = {{{"names", count}, std::ssize(found)}}};
    for (const auto& [name, match] : best) {
        table.rows.push_back({name.kind, name.text, key_cell({}, name.about), match.seen.since, match.seen.until});
    }
    return table;
}

}  // namespace

QueryKind search_query() {
    return {.name = "search",
            .summary =
                "Users, teams, jobs, programs, hosts, addresses, links, tenants, servers, files and findings with this "
                "in their name",
            .subject = "TEXT",
            .lacks = {"by", "every", "where"},
            .can_be_limited = true,
            .usual_range = [](Query& query) { return last_days(query, 30); },
            .usual_since = "30d",
            .answer = [index = std::make_shared<NameIndex>()](
                          const QueryInput& input) { return answer_search(input, *index); }};
}

}  // namespace inquest
