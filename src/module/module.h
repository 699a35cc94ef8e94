#pragma once

#include <memory>

#include "alerting/rules.h"
#include "core/catalog.h"
#include "core/checkup.h"
#include "core/config_reader/load.h"
#include "core/query_kind.h"
#include "core/source.h"
#include "module/live_view.h"
#include "module/metrics.h"
#include "module/summarizer.h"

namespace inquest {

// All that one subject brings to the product. Any member may be left empty.
struct Module {
    std::vector<const Dataset*> datasets;
    std::vector<SectionReader> sections;
    std::vector<std::vector<SourceMaker> (*)(const Config&, const SourcePlan&)> sources;
    std::vector<Checks (*)(const Config&, const SourcePlan&)> checks;  // What `doctor` says of those sources.
    std::vector<QueryKind> queries;
    std::vector<Rule> rules;
    std::vector<std::unique_ptr<Summarizer> (*)()> summarizers;
    std::vector<std::unique_ptr<DatasetCounters> (*)()> counters;
    std::vector<Gauges> gauges;
    // Each adds screens of `top`. `hub` is null when `top` captures on its own host.
    std::vector<void (*)(std::vector<LiveView>& views, const Answers* hub)> views;

    Catalog catalog() const;
    std::vector<SourceMaker> source_makers(const Config& config, const SourcePlan& plan) const;
    Checks check_sources(const Config& config, const SourcePlan& plan) const;
};

// One module with the parts of all, in their order.
Module combine(std::initializer_list<Module> modules);

}  // namespace inquest
