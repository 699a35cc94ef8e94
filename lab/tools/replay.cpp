// usage: replay DATA CONFIG SINCE UNTIL
// Gives a recorded store's storage history to today's rules, second by second, as an agent would. Prints each revision
// of each finding as a line of JSON.
#include <fmt/core.h>

#include "alerting/evidence.h"
#include "alerting/watcher.h"
#include "base/log.h"
#include "io/query/view.h"
#include "product/modules.h"
#include "store/memory/memory_history.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

void replay(const std::vector<std::string>& words) {
    const auto recorded = SqliteStore::open_for_reading(words.at(0), product().catalog());
    const auto config = load_config(product().sections, words.at(1));
    const TimeRange range{parse_time(words.at(2), 0), parse_time(words.at(3), 0)};
    const auto coverage = recorded->coverage(range);
    const auto& host = coverage.at(0).host;

    MemoryHistory store;
    Seconds now = range.since;
    Watcher watcher(store, product().rules, now, {}, [&](const Finding& finding, bool) {
        fmt::print("{}\n", evidence_text({{"time", now},
                                          {"id", finding.id},
                                          {"kind", finding.kind},
                                          {"severity", finding.severity},
                                          {"started_at", finding.started_at},
                                          {"has_ended", finding.ended_at.has_value()},
                                          {"evidence", Evidence::parse(finding.evidence)}}));
    });
    while (now < range.until) {
        Frame frame{.start = now};
        const TimeRange second{now, now + 1};
        for (const auto& interval : coverage) {
            if (interval.problem.empty() && interval.range.overlaps(second)) {
                frame.cover({interval.source, second});
            }
        }
        for (const auto* dataset : {&io::nfs_requests(), &io::requests(), &io::connections()}) {
            frame.data.push_back(recorded->scan({dataset, second, dataset->keys}).rows());
        }
        store.add(host, std::move(frame));
        if (++now % 2 == 0) {
            watcher.step(config, {.own_host = host, .all_hosts = true}, now);
        }
    }
}

}  // namespace
}  // namespace inquest

int main(int count, char** words) {
    try {
        inquest::replay({words + 1, words + count});
        return 0;
    } catch (const std::exception& error) {
        inquest::log_error(error);
        return 1;
    }
}
