// The diagnosis of some requests, from the history. `why`, findings and SLAs all come here.
#pragma once

#include "io/diagnosis/diagnosis.h"
#include "io/query/moments.h"

namespace inquest::io {

struct PlacedEpisode : Episode {
    Place place;
    std::string place_in_words;  // A volume may be slow by itself, so it is named before the disk below it.
};

struct Study {
    std::vector<PlacedEpisode> episodes;  // The worst first.
    std::vector<Place> places;            // First where they waited longest in all, then where they fared worst.
    std::size_t unstudied_places = 0;

    // Of the first place.
    Latency latency;
    bool knows_usual = false;
    Seconds shared_trouble_seconds = 0;  // In which it had requests on a connection that was slow.
};

// The step in which a range is read first.
Seconds step_for(TimeRange range);

Study study(const History& history, const Config& config, const std::vector<Condition>& where, TimeRange range,
            double ratio = kSlowRatio);

// "3500 requests took 26.2 ms each: ...", with the full stop.
std::string figures_in_words(const PlacedEpisode& episode);

}  // namespace inquest::io
