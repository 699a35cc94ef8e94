#include "io/query/protocols.h"

#include "io/nfs/datasets.h"
#include "io/nfs/settings.h"

namespace inquest::io {

std::string_view source() {
    return nfs::kSource;
}

std::string_view connection_source() {
    return nfs::kRpcSource;
}

double backstop_ns(const Config& config) {
    return static_cast<double>(config.get<StorageConfig>().slow_part_ns);
}

const Dataset& requests() {
    return nfs::requests();
}

const Dataset& slowest() {
    return nfs::slow_requests();
}

const Dataset& connections() {
    return nfs::connections();
}

}  // namespace inquest::io
