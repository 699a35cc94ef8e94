#pragma once

#include "core/condition.h"
#include "core/history.h"

namespace inquest {

// What a limited reader's history is cut from. Only a total, or rows that have passed `where`, may come from `whole`.
struct Limit {
    const History& whole;
    std::vector<Condition> where;
};

inline const History& whole_of(const History& history) {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a history is never a temporary.
    return history.limit() != nullptr ? history.limit()->whole : history;
}

}  // namespace inquest
