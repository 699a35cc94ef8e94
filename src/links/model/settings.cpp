#include "links/model/settings.h"

#include "links/model/readers.h"

namespace inquest {

ScrapeConfig read_scrape_config(const Section& metrics, std::vector<std::string> own_keys) {
    own_keys.insert(own_keys.begin(),
                    {"url", "token_file", "user", "password_file", "ca_file", "allow_plaintext", "labels"});
    metrics.allow(own_keys);
    check_login(metrics);
    ScrapeConfig endpoint{.url = metrics.required_text("url"),
                          .token_file = metrics.path("token_file").value_or(""),
                          .user = metrics.text("user").value_or(""),
                          .password_file = metrics.path("password_file").value_or(""),
                          .ca_file = metrics.path("ca_file").value_or(""),
                          .allow_plaintext = metrics.flag("allow_plaintext").value_or(false)};
    if (const auto url = lowercase(endpoint.url); !url.starts_with("http://") && !url.starts_with("https://")) {
        throw metrics.error("url", "'url' must begin with http:// or https://");
    }
    if (const auto labels = metrics.section("labels"); labels && !labels->keys().empty()) {
        endpoint.labels = metrics.match("labels", labels->keys());
    }
    return endpoint;
}

SectionReader network_sections() {
    return {{"switch", "link", "service", "flows", "peers"}, [](const Section& file, Config& config) {
                auto& network = config.edit<Network>();
                network.sites = config.get<Sites>();
                read_switches(file, network);
                read_links(file, network);
                read_services(file, network);
                read_flows(file, network);
                read_peers(file, network);
            }};
}

}  // namespace inquest
