#pragma once

#include "core/backfill.h"
#include "links/model/settings.h"

namespace inquest {

struct Transfer {
    std::string user;
    std::string site;
    std::uint64_t bytes = 0;
    Interval interval;
};

// Nothing for a line about something else: one that is neither a JSON object nor an access log's, or has no bytes.
// A line that is cut short, or whose fields cannot be read, is bad input. The message quotes none of it.
// So is one with a time more than `oldest` before now.
std::optional<Transfer> parse_transfer(std::string_view line, const ServiceLogConfig& config, std::int64_t now_ns,
                                       Seconds oldest = 7 * kDay);

// Whether a line that has no end yet already holds all that it will.
bool is_whole_record(std::string_view line);

}  // namespace inquest
