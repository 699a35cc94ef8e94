#include "io/model/acceptance.h"

#include <algorithm>

#include "base/dates.h"

namespace inquest {
namespace {

void read_acceptances(const Section& file, Config& config) {
    for (const auto& section : file.sections("accept")) {
        section.allow({"server", "before"});
        // A time such as "now" would accept every slow-down at each reload.
        const auto before = read_date(section.required_text("before")).instant();
        if (!before) {
            throw section.error("before", "'before' must be a date, with the year first",
                                "write before = \"2026-12-25 09:14\"");
        }
        config.edit<Acceptances>().push_back({section.required_text("server"), *before});
    }
}

}  // namespace

SectionReader acceptance_section() {
    return {{"accept"}, read_acceptances};
}

bool is_accepted(const Config& config, std::string_view server, Seconds started_at) {
    return std::ranges::any_of(config.get<Acceptances>(), [&](const Acceptance& each) {
        return started_at < each.before && glob_matches(each.server, server);
    });
}

}  // namespace inquest
