#pragma once

#include <memory>

#include "model/checkup.h"
#include "model/config.h"
#include "model/frame.h"

namespace inquest {

// Reads the page or the log of a service that has one, on a thread of its own.
std::unique_ptr<Source> make_service_source(const ServiceConfig& service);

Checks check_services(const Config& config);

}  // namespace inquest
