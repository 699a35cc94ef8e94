#include "core/table.h"

#include <fmt/core.h>

#include "base/error.h"

namespace inquest {

std::optional<double> number_of(const Cell& cell) {
    if (const auto* whole = std::get_if<std::int64_t>(&cell)) {
        return static_cast<double>(*whole);
    }
    if (const auto* fraction = std::get_if<double>(&cell)) {
        return *fraction;
    }
    return std::nullopt;
}

std::size_t Table::column(std::string_view wanted) const {
    for (std::size_t i = 0; i < columns.size(); ++i) {
        if (columns[i].name == wanted) {
            return i;
        }
    }
    throw Error(fmt::format("the answer has no column '{}'", wanted));
}

Cell Table::figure(std::string_view wanted) const {
    for (const auto& known : summary) {
        if (known.column.name == wanted) {
            return known.value;
        }
    }
    return {};
}

}  // namespace inquest
