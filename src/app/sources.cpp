#include "app/sources.h"

namespace inquest {

Ticker make_ticker([[maybe_unused]] const Config& config, [[maybe_unused]] const SourcePlan& plan) {
    std::vector<SourceMaker> makers;
    std::vector<Ticker::Adjust> adjustments;
    return Ticker(std::move(makers), std::move(adjustments));
}

Checks check_sources([[maybe_unused]] const Config& config, [[maybe_unused]] const SourcePlan& plan) {
    Checks checks;
    return checks;
}

}  // namespace inquest
