// The `io`, `nfs` and `rpc` queries, and the pieces that other queries about storage share with them.
#pragma once

#include "core/select.h"
#include "core/tabulate.h"
#include "core/unmatched.h"
#include "io/query/view.h"

namespace inquest {

QueryKind io_query();
QueryKind nfs_query();
QueryKind rpc_query();

// The fields that queries about requests take.
const std::vector<std::string>& request_fields();

// `note_unmatched` for the query's conditions on requests.
void note_unmatched_requests(Table& table, const QueryInput& input, bool found,
                             const Dataset& dataset = io::requests());

// Each text that the field has in the range.
Texts texts_of_requests(const QueryInput& input, const std::string& field, const Dataset& dataset = io::requests());

// `sum_ns` over `count` in milliseconds, or unknown if the count is 0. Both are measures.
MeasureColumn mean_ms_column(std::string name, std::size_t sum_ns, std::size_t count, bool detail = false);

// How many seconds of some connections had each state, and why.
class StateTally {
public:
    // `rows` are of connections and have the keys state, reason and method.
    void add(const Rows& rows, std::size_t row);
    void add(const Rows& rows);

    // The commonest state; of equals, the gravest. Empty if nothing was added.
    std::string state() const;
    std::string reason_for(const std::string& state) const;
    std::uint64_t seconds_in(std::string_view state) const;
    std::uint64_t trouble_seconds() const;
    bool used_probe() const { return used_probe_; }

private:
    std::map<std::string, std::map<std::string, std::uint64_t>, std::less<>> seconds_;
    bool used_probe_ = false;
};

}  // namespace inquest
