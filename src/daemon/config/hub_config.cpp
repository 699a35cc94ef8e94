#include "daemon/config/hub_config.h"

#include "base/text.h"
#include "core/config_reader/checks.h"
#include "teams/teams.h"

namespace inquest {
namespace {

void read_hub(const Section& file, Config& config) {
    const auto section = file.section("hub");
    if (!section) {
        return;
    }
    section->allow({"url", "spread", "listen", "resolution", "token_file", "read_token_file", "allow_plaintext",
                    "certificate_file", "key_file", "ca_file"});
    auto& hub = config.edit<HubConfig>();
    section->each_text("url", [&](const std::string& url) {
        if (!lowercase(url).starts_with("http://") && !lowercase(url).starts_with("https://")) {
            throw bad_input("a hub's URL must begin with https:// or http://");
        }
        hub.urls.push_back(url);
    });
    hub.spread = section->flag("spread").value_or(false);
    hub.listen = section->text("listen").value_or("");
    const auto resolution_ns = section->duration_ns("resolution", kNsPerSecond).value_or(kNsPerSecond);
    hub.resolution = resolution_ns / kNsPerSecond;
    if (resolution_ns % kNsPerSecond != 0 || kMinute % hub.resolution != 0) {
        throw section->error("resolution", "'resolution' must be whole seconds that divide a minute",
                             R"(use "1s", "10s" or "1m")");
    }
    hub.token_file = section->path("token_file").value_or("");
    hub.read_token_file = section->path("read_token_file").value_or("");
    hub.allow_plaintext = section->flag("allow_plaintext").value_or(false);
    hub.certificate_file = section->path("certificate_file").value_or("");
    hub.key_file = section->path("key_file").value_or("");
    hub.ca_file = section->path("ca_file").value_or("");
    if (hub.certificate_file.empty() != hub.key_file.empty()) {
        throw section->error(hub.key_file.empty() ? "certificate_file" : "key_file",
                             "'certificate_file' and 'key_file' go together");
    }
}

void read_readers(const Section& file, Config& config) {
    for (const auto& section : file.sections("reader")) {
        section.allow({"name", "token_file", "match"});
        section.required_text("token_file");
        auto& readers = config.edit<HubConfig>().readers;
        ReaderConfig reader{unique_name(section, readers), section.path("token_file").value_or("")};
        for (const auto& [field, patterns] : read_audience(section, config).fields) {
            reader.limit[field] = patterns;
        }
        readers.push_back(std::move(reader));
    }
}

}  // namespace

SectionReader reader_section() {
    return {{"reader"}, read_readers};
}

SectionReader hub_section() {
    return {{"hub"}, read_hub};
}

}  // namespace inquest
