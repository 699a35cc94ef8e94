#pragma once

#include "base/address.h"
#include "core/query_kind.h"
#include "io/query/moments.h"

namespace inquest {

// A server's name may end in a port or a network namespace.
std::optional<Address> address_of_server(std::string_view server);

// Adds the ledger of each full link between a host and its server, and gives a sentence about it.
std::string add_full_links(const QueryInput& input, const io::Place& place, TimeRange range, Table& table);

}  // namespace inquest
