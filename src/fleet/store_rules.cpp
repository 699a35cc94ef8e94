#include "alerting/evidence.h"
#include "fleet/rules.h"
#include "store/store_notices.h"

namespace inquest {

void watch_store(Round& round) {
    const auto& host = round.duties.own_host;
    for (const auto& notice : read_notices(round.history)) {
        Finding& finding = keep_open(round, {.key = std::string(kStoreKeys) + host + "\n" + notice.key,
                                             .kind = notice.kind,
                                             .severity = std::string(notice.is_urgent ? kPage : kNotice),
                                             .evidence = evidence_text({{"text", notice.text}})});
        finding.concerns("host", host.empty() ? "(hub)" : host);
    }
    close_unconfirmed(round, kStoreKeys);
}

}  // namespace inquest
