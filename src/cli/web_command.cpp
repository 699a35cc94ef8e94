#include <filesystem>

#include <fmt/core.h>

#include "base/log.h"
#include "base/output.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/query_command.h"
#include "daemon/api/routes.h"
#include "http/access.h"
#include "people/limited_history.h"
#include "store/sqlite/sqlite_store.h"
#include "web/report.h"

namespace inquest {
namespace {

constexpr const char* kDefaultWebAddress = "127.0.0.1:9472";
constexpr const char* kDefaultReportLookBack = "1h";

// The options that make a command, run from any directory, read what this one reads.
std::vector<std::string> source_options(const Arguments& arguments) {
    std::vector<std::string> words;
    for (const std::string name : {"config", "data"}) {
        if (arguments.has(name)) {
            words.insert(words.end(), {"--" + name, std::filesystem::absolute(arguments.value(name))});
        }
    }
    if (arguments.has("hub")) {
        words.insert(words.end(), {"--hub", Url::parse(config_from(arguments).get<HubConfig>().urls.front()).shown});
    }
    return words;
}

int run_web(const Arguments& arguments) {
    Signals signals;
    std::signal(SIGPIPE, SIG_IGN);
    const auto config = config_from(arguments);
    Access access(config.get<HubConfig>(), arguments.value("listen", kDefaultWebAddress));
    const auto page_path = access.invite_reader();
    const auto directory = data_directory_from(arguments);
    const auto store = SqliteStore::open_for_reading(directory, product().catalog());

    auto routes = query_routes(
        product().queries,
        [&](const Query& query) { return answer_for_reader(product().queries, query, *store, config); },
        access.readers(), access.limited_readers());
    const auto page =
        page_routes([&] { return page_setup(config, source_options(arguments)); }, access.limited_readers());
    routes.insert(routes.end(), page.begin(), page.end());
    const HttpServer server(access.server_options(), std::move(routes));
    log_info(fmt::format("ready: showing {} at {}{}", directory, server.url(), page_path));

    // It is run by hand, so SIGHUP means that its terminal is gone.
    while (signals.wait(kHour * kNsPerSecond) == Signals::Event::timeout) {
    }
    return 0;
}

int run_report(const Arguments& arguments) {
    const Seconds now = wall_seconds();
    const auto until = arguments.value("until", "now");
    const auto since = arguments.has("since") || !arguments.has("until")
                           ? arguments.value("since", kDefaultReportLookBack)
                           : format_time(std::max<Seconds>(0, parse_time(until, now) - kHour));
    ReportRequest request{.title = arguments.value("title", "Report"),
                          .range = parse_query("report", {{"since", since}, {"until", until}}, now).range,
                          .now = now,
                          .setup = page_setup(config_from(arguments), source_options(arguments)),
                          .finding = arguments.value("finding"),
                          .link = arguments.value("link"),
                          .team = arguments.value("team")};
    // An unset variable in a script must not turn one team's report into everybody's.
    for (const char* option : {"finding", "link", "team"}) {
        if (arguments.has(option) && arguments.value(option).empty()) {
            throw bad_input(fmt::format("--{} needs a name", option));
        }
    }
    const auto answers = answers_from(arguments);
    settle(request, answers, arguments.has("since") || arguments.has("until"));

    const auto path = arguments.value("out", arguments.has("markdown") ? "-" : "inquest-report.html");
    const auto text = arguments.has("markdown") || path.ends_with(".md") ? report_markdown(request, answers)
                                                                         : report_html(request, answers);
    if (path == "-") {
        print_output(text);
    } else {
        write_output(path, text);
        log_info(fmt::format("wrote {}: {} to {}", path, format_local_time(request.range.since),
                             format_local_time(request.range.until)));
    }
    return 0;
}

}  // namespace

Command web_command() {
    return {.name = "web",
            .summary = "Serve the web page over this host's history, read-only",
            .options = {config_option(),
                        data_option(),
                        {"listen", "ADDR:PORT", std::string("Where to listen (default ") + kDefaultWebAddress + ")"}},
            .run = run_web};
}

Command report_command() {
    return {.name = "report",
            .summary = "Write a period's findings, links and storage as one HTML file, or as Markdown",
            .options = {{"since", "TIME", "From this time: 2h, 09:14 or 2026-12-25T09:14:00Z (default: an hour)"},
                        {"until", "TIME", "Up to this time, which is not included (default now)"},
                        {"out", "FILE", "Where to write it, or - for standard output (default inquest-report.html)"},
                        {"title", "TEXT", "Its heading"},
                        {"finding", "ID", "Only this finding, with its link or its storage, and by default its time"},
                        {"link", "NAME", "Only this link"},
                        {"team", "NAME", "Only what this team may see"},
                        {"markdown", "",
                         "Write Markdown, by default to standard output; so does an --out that ends in .md"},
                        config_option(),
                        data_option(),
                        hub_option("Ask this hub instead of a store on this host")},
            .run = run_report};
}

}  // namespace inquest
