#pragma once

#include <optional>

#include "app/sources.h"

namespace inquest {

// The sources of an agent or a hub. A new configuration restarts only those whose part of it has changed, so that
// adding a tenant or a link costs no packet.
class RunningSources {
public:
    RunningSources(const Config& config, const SourcePlan& plan);

    // As the same members of Ticker.
    Signals::Event wait(Signals& signals) const;
    std::vector<Frame> tick(bool last = false);

    // If a source refuses the new configuration, this throws, and all run on with the old one.
    void reconfigure(const Config& config, const SourcePlan& plan);

private:
    // Sources that start and stop together.
    struct Group {
        bool SourcePlan::* kind;
        std::vector<std::string> sections;
        std::string settings;
        std::optional<Ticker> ticker;
    };

    void start_changed(const Config& config, const SourcePlan& plan);
    void keep(std::vector<Frame> frames);

    Config config_;
    SourcePlan plan_;
    std::vector<Group> groups_;
    std::map<Seconds, Frame> counted_;
};

}  // namespace inquest
