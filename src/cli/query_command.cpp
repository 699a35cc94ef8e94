#include "cli/query_command.h"

#include <unistd.h>

#include <fmt/core.h>

#include "cli/options.h"
#include "daemon/api/remote.h"
#include "people/limited_history.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

std::vector<CommandOption> question_options(const QueryKind& kind) {
    std::vector<CommandOption> options{
        {"since", "TIME",
         fmt::format("From this time: 10m, 09:14, yesterday, 2026-12-25T09:14:00Z or Unix seconds (default {})",
                     kind.usual_range ? kind.usual_since : "10m")},
        {"until", "TIME", "Up to this time, which is not included (default now)"},
        {"by", "FIELD,...", "One row for each value of these fields; none for one sum", true},
        {"where", "FIELD=VALUE",
         "Only what matches a name, glob, prefix or job number; != negates; repeat for several values", true},
        {"limit", "N", "Show this many rows and sum the rest as (other); 0 for every row (default 20)"},
        {"sort", "COLUMN,...", "Order the rows by these columns, each with :asc or :desc if you like"},
        {"find", "TEXT", "Only rows that have this text in some column"},
        {"offset", "N", "Skip this many rows. With this, --sort or --find, --limit is the length of a page"},
        {"section", "NAME", "Print only this section of the answer, such as breaches"},
        {"every", "STEP", "A series in steps of this length, such as 1s or 5m"},
    };
    std::erase_if(options,
                  [&](const CommandOption& option) { return std::ranges::count(kind.lacks, option.name) > 0; });
    for (const auto& option : kind.options) {
        options.push_back({option.name, option.value_name, option.help});
    }
    return options;
}

// A hub would read a query's own times, such as those of `compare --before`, by its own clock and zone.
std::string with_absolute_times(const std::string& text, Seconds now) {
    const auto dots = text.find("..");
    const auto first = format_time(parse_time(text.substr(0, dots), now));
    return dots == std::string::npos ? first : first + ".." + format_time(parse_time(text.substr(dots + 2), now));
}

}  // namespace

Query query_from(const QueryKind& kind, const Arguments& arguments, Seconds now) {
    Parameters parameters{{"subject", arguments.subject}};
    for (const auto& option : question_options(kind)) {
        if (arguments.has(option.name)) {
            for (const auto& value : arguments.options.at(option.name)) {
                parameters.emplace_back(option.name, value);
            }
        }
    }
    auto query = parse_query(kind, parameters, now, true);
    for (const auto& option : kind.options) {
        if (option.value_name.starts_with("TIME") && !query.option(option.name).empty()) {
            query.options[option.name] = with_absolute_times(query.option(option.name), now);
        }
    }
    return query;
}

bool means_hub(const Arguments& arguments, const Config& config) {
    if (arguments.has("hub") && arguments.has("data")) {
        throw bad_input("choose one of --data and --hub");
    }
    const bool has_own_store = arguments.has("data") || ::access(data_directory_from(arguments).c_str(), R_OK) == 0;
    return arguments.has("hub") || (!has_own_store && !config.get<HubConfig>().urls.empty());
}

Answers answers_from(const Arguments& arguments) {
    const auto config = std::make_shared<const Config>(config_from(arguments));
    if (means_hub(arguments, *config)) {
        return hub_answers(config->get<HubConfig>());
    }
    const std::shared_ptr<const History> history =
        SqliteStore::open_for_reading(data_directory_from(arguments), product().catalog());
    return [config, history](const Query& query) {
        return answer_for_reader(product().queries, query, *history, *config);
    };
}

Command query_command(const QueryKind& kind) {
    Command command{
        .name = kind.name, .summary = kind.summary, .subject = kind.subject, .options = question_options(kind)};
    command.options.insert(command.options.end(),
                           {config_option(), data_option(), hub_option("Ask this hub instead of a store on this host"),
                            json_option(), csv_option()});
    command.footer = kind.fields.empty() ? "" : "Fields: " + join(kind.fields, " ");
    command.run = [&kind](const Arguments& arguments) {
        print_table(answers_from(arguments)(query_from(kind, arguments, wall_seconds())), arguments);
        return 0;
    };
    return command;
}

}  // namespace inquest
