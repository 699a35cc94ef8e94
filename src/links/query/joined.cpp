#include "links/query/joined.h"

#include <algorithm>

namespace inquest {

void Joined::add(Joined more) {
    if (entries.empty()) {
        entries = std::move(more.entries);
    } else {
        entries.merge(more.entries);
    }
    is_reduced |= more.is_reduced;
    most_rows = std::max(most_rows, more.most_rows);
    sent_bytes += more.sent_bytes;
    received_bytes += more.received_bytes;
    reverse_bytes += more.reverse_bytes;
    clock_doubt_us = std::max(clock_doubt_us, more.clock_doubt_us);
    groups.merge(more.groups);
    feed_rows = std::max(feed_rows, more.feed_rows);
    silent_senders.merge(more.silent_senders);
    site_labels.merge(more.site_labels);
    service_uses.merge(more.service_uses);
    split_transfers.merge(more.split_transfers);
    has_relays |= more.has_relays;
}

}  // namespace inquest
