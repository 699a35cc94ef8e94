#include "daemon/module.h"

#include "alerting/notify/settings.h"
#include "daemon/config/hub_config.h"
#include "daemon/config/store_config.h"

namespace inquest {

Module daemon_module() {
    return {.sections = {hub_section(), reader_section(), store_section(), alert_section()}};
}

}  // namespace inquest
