#include "cli/live_query.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "cli/options.h"
#include "cli/query_command.h"
#include "core/unmatched.h"
#include "daemon/ticker.h"
#include "format/table/csv.h"
#include "format/table/json.h"
#include "format/table/text.h"
#include "store/memory/memory_history.h"
#include "traffic/model/settings.h"

namespace inquest {
namespace {

// How long a second takes to reach a store, and how long a late one is waited for.
constexpr Seconds kStoreDelay = 1;
constexpr Seconds kLateRowsTimeout = 10;

// Prints a series piece by piece: a JSON document on each line, one CSV file, or blocks of aligned rows.
class LivePrinter {
public:
    LivePrinter(const Arguments& arguments, Query query) : arguments_(arguments), query_(std::move(query)) {
        if (!query_.options.contains("slow")) {
            query_.every = std::max<Seconds>(1, query_.every);
        }
        next_ = round_up(query_.now, step());
    }

    void print_until(Seconds until, const Answers& answers) {
        query_.range = {next_, round_down(until, step())};
        query_.now = wall_seconds();
        if (query_.range.length() <= 0) {
            return;
        }
        const auto table = answers(query_);
        print(table);
        next_ = table.rows.empty() ? std::max(next_, round_down(until - kLateRowsTimeout, step())) : table.range.until;
    }

private:
    Seconds step() const { return std::max<Seconds>(1, query_.every); }

    void print(const Table& table) {
        Table news;
        std::ranges::copy_if(table.gaps, std::back_inserter(news.gaps),
                             [&](const Gap& gap) { return told_.insert(gap.host + gap.reason).second; });
        // Once there were rows, an empty second is only a quiet one.
        std::ranges::copy_if(table.notes, std::back_inserter(news.notes), [&](const std::string& note) {
            return !has_printed_ && is_about_unmatched(note) && told_.insert(note).second;
        });
        for (const auto& remark : remarks(news)) {
            log_warning(remark);
        }
        if (table.rows.empty()) {
            return;
        }
        if (arguments_.has("json")) {
            auto line = to_json(table);
            std::erase(line, '\n');
            print_output(line + "\n");
        } else if (arguments_.has("csv")) {
            const auto text = to_csv(table);
            print_output(has_printed_ ? text.substr(text.find('\n') + 1) : text);
        } else {
            print_output((has_printed_ ? "\n" : "") + join(aligned_lines(table), "\n") + "\n");
        }
        has_printed_ = true;
    }

    const Arguments& arguments_;
    Query query_;
    Seconds next_ = 0;
    bool has_printed_ = false;
    std::set<std::string> told_;
};

void follow_history(const Arguments& arguments, LivePrinter& printer, Signals& signals) {
    const auto answers = answers_from(arguments);
    const Seconds delay = arguments.has("hub") ? kHubDelay : kStoreDelay;
    while (signals.wait(kNsPerSecond) != Signals::Event::stop) {
        printer.print_until(wall_seconds() - delay, answers);
    }
}

void follow_kernel(const Arguments& arguments, LivePrinter& printer, Signals& signals, Seconds step) {
    auto config = config_from(arguments);
    config.edit<CaptureConfig>().traffic = false;
    const auto host = host_from(arguments);
    Ticker ticker(product().source_makers(config, {.capture = true, .cgroup = arguments.value("cgroup")}));
    MemoryHistory history;
    while (ticker.wait(signals) != Signals::Event::stop) {
        const Seconds now = wall_seconds();
        for (auto& frame : ticker.tick()) {
            history.add(host, std::move(frame));
        }
        printer.print_until(now, [&](const Query& query) { return answer(product().queries, query, history, config); });
        history.forget_before(now - 2 * (step + kLateRowsTimeout));
    }
}

int run_live(const QueryKind& kind, const Arguments& arguments) {
    if (arguments.has("since") || arguments.has("until")) {
        throw bad_input("--live starts now and has no end", "leave out --since and --until");
    }
    if (arguments.has("json") && arguments.has("csv")) {
        throw bad_input("choose one of --json and --csv");
    }
    Signals signals;
    const auto query = query_from(kind, arguments, wall_seconds());
    LivePrinter printer(arguments, query);
    if (arguments.has("data") || arguments.has("hub")) {
        follow_history(arguments, printer, signals);
    } else {
        follow_kernel(arguments, printer, signals, query.every);
    }
    return 0;
}

}  // namespace

Command with_live_option(Command command, const QueryKind& kind) {
    command.options.push_back(
        {"live", "", "Print each second as it ends: from --data or --hub, or else from this kernel"});
    command.options.push_back(cgroup_option());
    command.run = [&kind, once = command.run](const Arguments& arguments) {
        if (arguments.has("cgroup") && (!arguments.has("live") || arguments.has("data") || arguments.has("hub"))) {
            throw bad_input("--cgroup goes only with --live on this kernel",
                            "to filter history, use --where cgroup=...");
        }
        return arguments.has("live") ? run_live(kind, arguments) : once(arguments);
    };
    return command;
}

}  // namespace inquest
