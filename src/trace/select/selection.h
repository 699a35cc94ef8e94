#pragma once

#include <string>
#include <vector>

#include "trace/select/catalog.h"

namespace inquest::trace {

// Each term is a subsystem, a module, a function's name, or a glob.
struct Request {
    std::vector<std::string> wanted;
    std::vector<std::string> excluded;
    bool keep_hot = false;
};

struct Selection {
    std::vector<Probe> probes;
    std::vector<Probe> dangerous;  // asked for, and never probed
    std::vector<Probe> hot;        // in a subsystem that was asked for, and too tiny to be worth their cost
};

// A term that matches nothing, or a request that leaves nothing, is bad input.
Selection select_functions(const std::vector<Probe>& catalog, const Request& request);
Selection select_tracepoints(const std::vector<Probe>& catalog, const Request& request);

// Labelling built-in code is a large part of the start, and needless when only modules are named.
bool names_only_modules(const std::vector<Probe>& catalog, const Request& request);

}  // namespace inquest::trace
