#pragma once

#include "core/config_reader/load.h"
#include "store/clickhouse/settings.h"
#include "store/retention_config.h"

namespace inquest {

struct StoreConfig {
    Retention retention;
    ClickHouseConfig clickhouse;
};

// [store].
SectionReader store_section();

}  // namespace inquest
