// Writes a probe's requests into a frame.
#pragma once

#include "io/remote/connections.h"

namespace inquest {

struct SlowRequest {
    std::int64_t ended_ns = 0;  // Of the monotonic clock.
    std::uint64_t total_ns = 0;
    std::uint64_t round_trip_ns = 0;
    std::uint64_t bytes = 0;
};

constexpr std::size_t kSlowRequestsATick = 64;

// For requests that have no known owner.
const OwnerName& nobody();

// The directory of a request's file, or the file itself for an operation on a directory.
std::string_view folder_of(std::string_view file, std::string_view operation);

// Splits their time, and tells `habits` of it.
void add_requests(Frame& frame, std::string_view protocol, const Requests& requests, const ServerSplits& splits,
                  ServerHabits& habits);

// Only the names of `named` are read.
void add_slow_request(Frame& frame, std::string_view protocol, const Requests& named, const SlowRequest& request);

}  // namespace inquest
