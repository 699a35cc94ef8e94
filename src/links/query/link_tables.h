// The parts that `links`, `explain` and `who --link` have in common.
#pragma once

#include "links/query/claim.h"

namespace inquest {

// The fields to show. By default those that say who it was, and the service and the peer where any row has one.
// An unknown field is bad input.
std::vector<std::string> link_fields(const QueryInput& input, const LinkReport& report);

// Entries summed by `by`, under the query's conditions and limit.
Table entry_table(const Query& query, const std::vector<std::string>& by, const LinkReport& report);
Table entry_table(const Query& query, const std::vector<std::string>& by, const LinkReport& report,
                  const Rows& entries);

// switch_bytes, attributed_bytes, framing_bytes, unexplained_bytes and uncertainty_bytes.
std::vector<Figure> sum_figures(const ledger::Balance& balance);

// bits_per_second, capacity_bits_per_second, use and explained.
std::vector<Figure> load_figures(const ledger::Balance& balance, std::optional<double> capacity_bits_per_second);

// `largest_user`, which is unknown unless the claim proves it.
Figure largest_user_figure(const Claim& claim, bool is_detail);

// A row whose columns are the figures'. The first row brings the columns.
void add_row(Table& table, const std::vector<Figure>& figures);

// The report's gaps and notes, wrong clocks, and any rounding of the range. What the table says already is left out.
void add_link_caveats(Table& table, const Query& query, const LinkReport& report);

}  // namespace inquest
