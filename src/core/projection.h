#pragma once

#include <array>
#include <optional>

#include "core/rows.h"

namespace inquest {

constexpr std::size_t kMaxKeys = 32;

// Finds where rows with other keys and other text ids belong in `target`. Each distinct text is filtered and
// looked up once, which is what makes a scan of many rows quick.
class Projection {
public:
    Projection(Rows& target, const std::vector<std::string>& source_keys, std::string_view host,
               std::span<const Filter> filters);

    // The source's columns that are kept or filtered, the filtered ones first. No other is read.
    const std::vector<std::size_t>& needed_columns() const { return needed_; }

    // Declares the next text of a needed column; ids count from 0.
    void add_text(std::size_t column, std::string_view text);

    // Whether a filter has rejected each of the column's texts, so that no row can pass.
    bool rejects_all_of(std::size_t column) const;

    // Nothing if a filter rejects the row. An id that was not declared is bad input.
    std::optional<std::size_t> row_for(std::span<const Rows::TextId> source_ids);

private:
    static constexpr Rows::TextId kRejected = UINT32_MAX;

    struct SourceColumn {
        std::optional<std::size_t> target;
        std::vector<const Filter*> filters;
        std::vector<Rows::TextId> target_ids;
    };

    Rows& target_;
    std::vector<SourceColumn> columns_;
    std::vector<std::size_t> needed_;
    std::array<Rows::TextId, kMaxKeys> ids_{};
    bool host_rejected_ = false;
};

}  // namespace inquest
