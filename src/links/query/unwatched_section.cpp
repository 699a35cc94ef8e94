#include "links/query/unwatched_section.h"

#include "core/tabulate.h"

namespace inquest {

Table unwatched_section(const UnwatchedPairs& unwatched, std::size_t limit) {
    Table section{.name = "unwatched",
                  .title = "What no agent saw, by the flow records:",
                  .gaps = unwatched.gaps,
                  .notes = unwatched.notes};
    for (const char* key : {"source", "destination", "source_name", "destination_name", "protocol", "port"}) {
        section.columns.push_back(key_column(key));
    }
    section.columns.insert(section.columns.end(),
                           {{"bytes", Column::Kind::bytes}, {"error_bytes", Column::Kind::bytes}});
    const auto add = [&](const UnwatchedPair& pair, bool has_error) {
        auto& cells = section.rows.emplace_back();
        for (const auto* text :
             {&pair.source, &pair.destination, &pair.source_name, &pair.destination_name, &pair.protocol, &pair.port}) {
            cells.push_back(key_cell(section.columns[cells.size()], *text));
        }
        cells.emplace_back(static_cast<std::int64_t>(pair.bytes));
        cells.push_back(has_error ? Cell(static_cast<std::int64_t>(pair.error_bytes)) : Cell{});
    };

    std::uint64_t other_bytes = unwatched.other_bytes;
    for (const auto& pair : unwatched.pairs) {
        if (limit == 0 || section.rows.size() < limit) {
            add(pair, true);
        } else {
            other_bytes += pair.bytes;
        }
    }
    for (const auto& [name, bytes] : {std::pair(kOther, other_bytes), {kUnattributed, unwatched.unseen_bytes}}) {
        if (bytes > 0) {
            add({.source = std::string(name), .destination = std::string(name), .bytes = bytes}, false);
        }
    }
    return section;
}

}  // namespace inquest
