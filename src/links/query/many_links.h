#pragma once

#include "core/shared_scans.h"
#include "links/query/link_watch.h"

namespace inquest {

// The input for reports by user on several links over the same time, which share what they read.
class ManyLinks {
public:
    ManyLinks(const History& history, const Network& network, Seconds now, std::size_t links)
        : shared_(history, kSharedBytes), input{links > 2 ? shared_ : history, network, now, Detail::of_users()} {}

    ManyLinks(const QueryInput& asked, std::size_t links)
        : ManyLinks(whole_of(asked.history), asked.config.get<Network>(), asked.query.now, links) {
        input.config = &asked.config;
        input.limit = asked.history.limit();
    }

private:
    static constexpr std::size_t kSharedBytes = 300'000'000;

    SharedScans shared_;

public:
    LinkInput input;
};

}  // namespace inquest
