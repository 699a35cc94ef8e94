// What a family's type demands of its samples.
#pragma once

#include <span>

#include "exposition/page.h"

namespace inquest {

// What may follow the family's name in the names of its samples.
std::span<const std::string_view> sample_suffixes(Family::Type type, PageFormat format);

// The first rule that the family breaks, with the line, or the empty text.
std::string broken_rule(const Family& family, PageFormat format);

}  // namespace inquest
