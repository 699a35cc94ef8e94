#include "daemon/api/retiring.h"

#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "core/retirement.h"
#include "http/access.h"
#include "http/client.h"

namespace inquest {
namespace {

constexpr std::string_view kRetirePath = "/api/v1/retire";
constexpr std::size_t kMaxNameBytes = 4096;

void retire_at(const std::string& hub, const HubConfig& config, const std::string& host) {
    const auto url = Url::parse(hub);
    require_encryption(url, config.allow_plaintext);
    const auto answer = HttpClient().fetch({.url = url_below(hub, kRetirePath),
                                            .body = host,
                                            .headers = {{"Content-Type", "text/plain"}},
                                            .token = config.token_file.empty() ? "" : read_token(config.token_file),
                                            .ca_file = config.ca_file});
    if (answer.status == 401) {
        throw Error(fmt::format("{} lets only its agents' token retire a host", url.shown),
                    "set [hub] token_file to a file that holds it");
    }
    if (const auto json = nlohmann::json::parse(answer.body, nullptr, false);
        answer.status == 400 && json.is_object()) {
        throw bad_input(json.value("error", ""), json.value("advice", ""));
    }
    if (!answer.ok()) {
        throw Error(fmt::format("{} answered {}", url.shown, answer.describe()));
    }
}

}  // namespace

Route retire_route(Store& store, Guard agents) {
    const auto retire = [&store](const Request& request) {
        store.put(std::array{retirement_of(store, request.body, wall_seconds())});
        return Response{200, "application/json", "{}\n"};
    };
    return {"POST", std::string(kRetirePath), std::move(agents), retire, kMaxNameBytes};
}

void retire_at_hubs(const HubConfig& config, const std::string& host) {
    for (const auto& hub : config.urls) {
        retire_at(hub, config, host);
    }
}

}  // namespace inquest
