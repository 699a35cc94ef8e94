#include "io/query/protocols.h"

#include "io/nfs/datasets.h"

namespace inquest::io {

std::string_view source() {
    return nfs::kSource;
}

std::string_view connection_source() {
    return nfs::kRpcSource;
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
