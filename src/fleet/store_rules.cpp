#include <fmt/core.h>

#include "alerting/evidence.h"
#include "fleet/rules.h"
#include "store/store_notices.h"

namespace inquest {

void watch_store(Round& round) {
    const auto& host = round.duties.own_host;
    for (const auto& notice : read_notices(round.history)) {
        // The finding may be read at the hub, which has a store of its own.
        const auto text = host.empty() ? notice.text : fmt::format("On {}: {}", host, notice.text);
        Finding& finding = keep_open(round, {.key = std::string(kStoreKeys) + host + "\n" + notice.key,
                                             .kind = notice.kind,
                                             .severity = std::string(notice.is_urgent ? kPage : kNotice),
                                             .evidence = evidence_text({{"text", text}})});
        finding.concerns("host", host.empty() ? "(hub)" : host);
    }
    close_unconfirmed(round, kStoreKeys);
}

}  // namespace inquest
