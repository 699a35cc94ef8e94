#include <algorithm>
#include <numeric>

#include "core/projection.h"
#include "core/rows.h"

namespace inquest {
namespace {

// Chooses `budget` rows: half for their weight, and half in turns among the values of the `fair_to` key.
std::vector<bool> rows_to_keep(const Rows& rows, std::size_t budget) {
    std::vector<std::pair<std::uint64_t, std::uint32_t>> order(rows.size());
    for (std::uint32_t row = 0; row < rows.size(); ++row) {
        order[row] = {~rows.weight(row), row};
    }
    const auto& fair_to = rows.dataset().fair_to;
    if (fair_to.empty()) {
        std::nth_element(order.begin(), order.begin() + budget, order.end());
    } else {
        std::sort(order.begin(), order.end());
        const auto column = rows.column(fair_to);
        std::vector<std::uint64_t> turns(rows.text_count(column));
        for (std::size_t rank = 0; rank < order.size(); ++rank) {
            order[rank].first = turns[rows.ids(order[rank].second)[column]]++ << 32 | rank;
        }
        std::nth_element(order.begin() + budget / 2, order.begin() + budget, order.end());
    }
    std::vector<bool> keep(rows.size());
    for (std::size_t rank = 0; rank < budget; ++rank) {
        keep[order[rank].second] = true;
    }
    return keep;
}

// Copies rows, giving up the `dropped` keys. A row that is already anonymous keeps the name that says why.
class RowCopier {
public:
    RowCopier(const Rows& from, Rows& to, const std::vector<std::string>& dropped)
        : from_(from), to_(to), ids_(from.keys().size()), dropped_(from.keys().size()) {
        for (std::size_t column = 0; column < ids_.size(); ++column) {
            ids_[column].assign(from.text_count(column), kUnseen);
        }
        for (const auto& key : dropped) {
            dropped_[from.column(key)] = true;
        }
    }

    void copy(std::size_t row) {
        std::array<Rows::TextId, kMaxKeys> ids;
        const auto source = from_.ids(row);
        for (std::size_t column = 0; column < ids_.size(); ++column) {
            auto& id = ids_[column][source[column]];
            if (id == kUnseen) {
                const auto text = from_.text(column, source[column]);
                const bool stays = !dropped_[column] || text.empty() || text == kUnattributed || text == kKernel;
                id = to_.intern(column, stays ? text : kOther);
            }
            ids[column] = id;
        }
        to_.add(to_.row_of_ids({ids.data(), ids_.size()}), from_, row);
    }

private:
    static constexpr Rows::TextId kUnseen = UINT32_MAX;

    const Rows& from_;
    Rows& to_;
    std::vector<std::vector<Rows::TextId>> ids_;
    std::vector<bool> dropped_;
};

}  // namespace

Rows capped(Rows rows, std::size_t max_rows) {
    if (rows.size() <= max_rows) {
        return rows;
    }
    // Each step keeps half of the room that is left in the detail it has, and coarsens the rest.
    Rows kept(rows.dataset());
    for (const auto& step : rows.dataset().drop_order) {
        const std::size_t room = max_rows - kept.size();
        if (rows.size() <= room) {
            break;
        }
        const auto keep = rows_to_keep(rows, room / 2);
        Rows coarser(rows.dataset());
        RowCopier keeper(rows, kept, {});
        RowCopier coarsener(rows, coarser, step);
        for (std::size_t row = 0; row < rows.size(); ++row) {
            (keep[row] ? keeper : coarsener).copy(row);
        }
        rows = std::move(coarser);
    }
    kept.merge(rows);
    return kept;
}

void cap_loosely(Rows& rows) {
    constexpr std::size_t kSlack = 8;
    if (const auto limit = kSlack * rows.dataset().max_rows; rows.size() > limit) {
        rows = capped(std::move(rows), limit / 2);
    }
}

}  // namespace inquest
