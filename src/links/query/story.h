// A link's trouble in words, the same for `explain`, findings and alerts.
#pragma once

#include "links/query/trouble.h"

namespace inquest {

// What happened, since when, and who caused it.
std::string describe_cause(const std::string& link, const Trouble& trouble);

// Who was hurt, and by how much. Empty if nobody is known to be.
std::string describe_harm(const Trouble& trouble);

// Both.
std::string story_of(const std::string& link, const Trouble& trouble);

// The sections `hurt` and `subscribers`.
Table hurt_section(const std::optional<Trouble>& trouble, const Query& query);
Table subscribers_section(const Rows& subscribers, const Query& query);

}  // namespace inquest
