#pragma once

#include <memory>

#include "core/checkup.h"
#include "core/source.h"
#include "links/model/settings.h"

namespace inquest {

// Reads the metrics endpoint or the log of a service that has one, on a thread of its own.
std::unique_ptr<ReloadableSource> make_service_source(const ServiceConfig& service);

Checks check_services(const Network& network);

}  // namespace inquest
