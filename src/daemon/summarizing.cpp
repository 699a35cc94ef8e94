#include "daemon/summarizing.h"

#include <algorithm>

namespace inquest {
namespace {

std::vector<std::unique_ptr<Summarizer>> summarizers_of(const Module& module) {
    std::vector<std::unique_ptr<Summarizer>> all;
    std::ranges::transform(module.summarizers, std::back_inserter(all), [](const auto& make) { return make(); });
    return all;
}

}  // namespace

Summarizing::Summarizing(const Module& module, DurableStore& store,
                         const std::atomic<std::shared_ptr<const Config>>& config, std::function<bool()> leads)
    : store_(store),
      config_(config),
      leads_(std::move(leads)),
      summarizers_(summarizers_of(module)),
      thread_("summarizing history", std::chrono::seconds(1), [this] { work(); }) {}

void Summarizing::note(const Frame& frame) {
    for (const auto& summarizer : summarizers_) {
        summarizer->note(frame, wall_seconds());
    }
}

void Summarizing::work() {
    lower_thread_priority();
    const WorkingFor working(&workload_);
    // One may build on what those before it store, so it waits until they have nothing to do.
    while (std::ranges::any_of(summarizers_, [&](const auto& summarizer) {
        checkpoint();
        return summarizer->work(store_, *config_.load(), leads_(), wall_seconds());
    })) {
    }
}

}  // namespace inquest
