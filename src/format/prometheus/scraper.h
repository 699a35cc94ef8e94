#pragma once

#include "format/prometheus/exposition.h"
#include "format/prometheus/scrape_config.h"
#include "http/client.h"

namespace inquest {

// Scrapes one metrics endpoint again and again.
class Scraper {
public:
    // A secret that cannot be read, or that would travel in clear, is bad input.
    Scraper(ScrapeConfig config, std::int64_t every_ns);

    // Follows redirects on the same host. Throws with the endpoint's address and the reason.
    Exposition scrape();

    // The series of a counter that have the configured labels. Throws if one of them is no count.
    std::vector<const Sample*> counters(const Exposition& page, std::string_view name) const;

    // The endpoint's address without what may be secret in it.
    const std::string& shown_url() const { return shown_url_; }

    // From any thread: ends the scrape in progress, and each later one.
    void cancel() { client_.cancel(); }

private:
    ScrapeConfig config_;
    std::string shown_url_;
    Fetch request_;
    HttpClient client_;
};

}  // namespace inquest
