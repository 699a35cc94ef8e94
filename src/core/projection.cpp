#include "core/projection.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/error.h"

namespace inquest {

Projection::Projection(Rows& target, const std::vector<std::string>& source_keys, std::string_view host,
                       std::span<const Filter> filters)
    : target_(target), columns_(source_keys.size()) {
    // Null for the host, which a source need not have.
    const auto source_column = [&](const std::string& key) -> SourceColumn* {
        const auto found = std::find(source_keys.begin(), source_keys.end(), key);
        if (found == source_keys.end() && key != kHostKey) {
            throw Error(fmt::format("rows of {} have no key '{}'", target.dataset().name, key));
        }
        return found == source_keys.end() ? nullptr : &columns_[found - source_keys.begin()];
    };
    for (std::size_t to = 0; to < target.keys().size(); ++to) {
        if (auto* column = source_column(target.keys()[to])) {
            column->target = to;
        } else {
            ids_[to] = target.intern(to, host);
        }
    }
    for (const auto& filter : filters) {
        if (auto* column = source_column(filter.key)) {
            column->filters.push_back(&filter);
        } else if (!filter.accepts(host)) {
            host_rejected_ = true;
        }
    }
    for (std::size_t i = 0; i < columns_.size(); ++i) {
        if (columns_[i].target || !columns_[i].filters.empty()) {
            needed_.insert(columns_[i].filters.empty() ? needed_.end() : needed_.begin(), i);
        }
    }
}

void Projection::add_text(std::size_t column, std::string_view text) {
    SourceColumn& source = columns_[column];
    const bool accepted = std::all_of(source.filters.begin(), source.filters.end(),
                                      [&](const Filter* filter) { return filter->accepts(text); });
    source.target_ids.push_back(!accepted ? kRejected : source.target ? target_.intern(*source.target, text) : 0);
}

bool Projection::rejects_all_of(std::size_t column) const {
    const auto& ids = columns_[column].target_ids;
    return !ids.empty() && std::all_of(ids.begin(), ids.end(), [](Rows::TextId id) { return id == kRejected; });
}

std::optional<std::size_t> Projection::row_for(std::span<const Rows::TextId> source_ids) {
    if (host_rejected_) {
        return std::nullopt;
    }
    for (const auto column : needed_) {
        const SourceColumn& source = columns_[column];
        if (source_ids[column] >= source.target_ids.size()) {
            throw bad_input("a row refers to a text that is not there");
        }
        const auto id = source.target_ids[source_ids[column]];
        if (id == kRejected) {
            return std::nullopt;
        }
        if (source.target) {
            ids_[*source.target] = id;
        }
    }
    return target_.row_of_ids({ids_.data(), target_.keys().size()});
}

}  // namespace inquest
