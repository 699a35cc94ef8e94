// A link's trouble in words, the same for `explain`, findings and alerts.
#pragma once

#include "links/query/trouble.h"

namespace inquest {

// What happened and when, who caused it, and who was hurt.
std::string story_of(const std::string& link, const Trouble& trouble);

// The sections `hurt` and `subscribers`.
Table hurt_section(const std::optional<Trouble>& trouble, const Query& query);
Table subscribers_section(const Rows& subscribers, const Query& query);

}  // namespace inquest
