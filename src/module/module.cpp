#include "module/module.h"

#include <algorithm>
#include <iterator>

namespace inquest {

Catalog Module::catalog() const {
    Catalog all;
    for (const auto* dataset : datasets) {
        all.add(*dataset);
    }
    return all;
}

std::vector<SourceMaker> Module::source_makers(const Config& config, const SourcePlan& plan) const {
    std::vector<SourceMaker> makers;
    for (const auto& list : sources) {
        std::ranges::move(list(config, plan), std::back_inserter(makers));
    }
    return makers;
}

Checks Module::check_sources(const Config& config, const SourcePlan& plan) const {
    Checks all;
    for (const auto& check : checks) {
        std::ranges::move(check(config, plan), std::back_inserter(all));
    }
    return all;
}

Module combine(std::initializer_list<Module> modules) {
    Module all;
    const auto gather = [&](auto Module::* part) {
        for (const auto& module : modules) {
            std::ranges::copy(module.*part, std::back_inserter(all.*part));
        }
    };
    gather(&Module::datasets);
    gather(&Module::sections);
    gather(&Module::sources);
    gather(&Module::checks);
    gather(&Module::queries);
    gather(&Module::rules);
    gather(&Module::summarizers);
    gather(&Module::counters);
    gather(&Module::gauges);
    gather(&Module::views);
    return all;
}

}  // namespace inquest
