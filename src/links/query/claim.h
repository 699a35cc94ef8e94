// What may be said of who fills a link. Every sentence that names a link's largest user comes from here.
#pragma once

#include "links/query/link_report.h"

namespace inquest {

struct Claim {
    enum class Kind {
        no_traffic,
        unknown_route,
        disagreement,    // The rows exceed the switch's count.
        unproven,        // Too much is unknown, or the first two are too close.
        largest_sender,  // Of what was sent. How much of that arrived is unknown.
        largest,
    };

    Kind kind = Kind::no_traffic;
    std::string user;  // Only with `largest` and `largest_sender`.
    std::string sentence;

    // If not, even that somebody's rows have grown may be no news of this link.
    bool trusts_rows() const { return kind != Kind::unknown_route && kind != Kind::disagreement; }
};

Claim claim_about(const LinkReport& report, const LinkPeriod& period);

// Whether the bytes of such an entry are those of a person, and not of whoever used a server or a service.
bool names_a_person(std::string_view user, std::string_view basis);

}  // namespace inquest
