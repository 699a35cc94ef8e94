// Who caused a link's trouble, and who was hurt by it.
#pragma once

#include "links/query/step_sums.h"
#include "links/query/trouble.h"

namespace inquest {

// The user whose traffic rose by most of what was added since `before`, or else one who offered two thirds of all.
// `sees_all` is whether nothing of weight can have crossed unseen.
std::optional<Cause> cause_of_load(const LinkSeries& series, const ledger::Names& classes, const StepList& before,
                                   const StepList& during, bool sees_all);

std::vector<Victim> victims_of(const LinkSeries& series, const Trouble& trouble, const StepList& before,
                               const StepList& during);

}  // namespace inquest
