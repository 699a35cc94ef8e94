#include "config/parts.h"

namespace inquest {

void read_hub(const Section& file, Config& config) {
    if (const auto hub = file.section("hub")) {
        hub->allow({"token_file", "read_token_file", "allow_plaintext"});
        config.hub.token_file = hub->path("token_file").value_or("");
        config.hub.read_token_file = hub->path("read_token_file").value_or("");
        config.hub.allow_plaintext = hub->flag("allow_plaintext").value_or(false);
    }
}

}  // namespace inquest
