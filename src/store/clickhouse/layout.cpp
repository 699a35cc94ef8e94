#include "store/clickhouse/layout.h"

#include <algorithm>

namespace inquest::clickhouse {

const Dataset& cheapest_for(const Scan& scan) {
    const Dataset* digest = scan.dataset->digest;
    const auto has = [&](const std::string& key) {
        return key == kHostKey || std::ranges::count(digest->keys, key) > 0;
    };
    return digest != nullptr && std::ranges::all_of(scan.by, has) && std::ranges::all_of(scan.where, has, &Filter::key)
               ? *digest
               : *scan.dataset;
}

const Dataset* find_stored(const Catalog& catalog, std::string_view name) {
    for (const auto* dataset : catalog.all()) {
        if (dataset->digest != nullptr && dataset->digest->name == name) {
            return dataset->digest;
        }
    }
    return catalog.find(name);
}

}  // namespace inquest::clickhouse
