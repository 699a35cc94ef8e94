#include "store/clickhouse/layout.h"

#include <algorithm>

#include "core/catalog.h"
#include "traffic/model/datasets.h"

namespace inquest::clickhouse {
namespace {

// A link's query begins by asking the whole fleet for its peers, since the configuration may have moved some.
const Dataset& peers_digest() {
    static const Dataset shape{
        .name = "traffic/peers", .keys = {"local_site", "site", "peer"}, .measures = traffic::dataset().measures};
    return shape;
}

}  // namespace

std::vector<std::string> lead_keys(const Dataset& dataset) {
    if (&dataset == &traffic::dataset() || &dataset == &peers_digest()) {
        return {"local_site", "site"};
    }
    return {};
}

const Dataset* digest_of(const Dataset& dataset) {
    return &dataset == &traffic::dataset() ? &peers_digest() : nullptr;
}

const Dataset& cheapest_for(const Scan& scan) {
    const Dataset* digest = digest_of(*scan.dataset);
    const auto has = [&](const std::string& key) {
        return key == kHostKey || std::ranges::count(digest->keys, key) > 0;
    };
    return digest != nullptr && std::ranges::all_of(scan.by, has) && std::ranges::all_of(scan.where, has, &Filter::key)
               ? *digest
               : *scan.dataset;
}

const Dataset* find_stored(std::string_view name) {
    return name == peers_digest().name ? &peers_digest() : find_dataset(name);
}

}  // namespace inquest::clickhouse
