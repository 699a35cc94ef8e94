#include "daemon/api/remote.h"

#include <atomic>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "daemon/api/routes.h"
#include "format/table/json.h"
#include "http/access.h"
#include "http/client.h"

namespace inquest {
namespace {

constexpr std::chrono::minutes kLongestQuery{2};
constexpr std::size_t kMaxAnswerBytes = 1'000'000'000;

class RemoteHubs {
public:
    explicit RemoteHubs(HubConfig config) : config_(std::move(config)) {
        // The hub may admit this user without a token, so one that is out of reach matters only once it is asked for.
        if (is_readable(config_.read_token_file)) {
            token_ = read_token(config_.read_token_file);
        }
        for (const auto& text : config_.urls) {
            if (const auto url = Url::parse(text); !token_.empty() || url.has_credentials) {
                require_encryption(url, config_.allow_plaintext);
            }
        }
    }

    Table ask(const Query& query) {
        std::vector<std::string> reasons;
        std::string advice;
        const auto first = preferred_.load();
        for (std::size_t tried = 0; tried < config_.urls.size(); ++tried) {
            const auto index = (first + tried) % config_.urls.size();
            try {
                auto table = ask_one(config_.urls[index], query);
                preferred_ = index;
                return table;
            } catch (const Error& error) {
                if (error.is_bad_input()) {
                    throw;
                }
                reasons.emplace_back(error.what());
                advice = error.advice().empty() ? advice : error.advice();
            }
        }
        throw Error(join(reasons, "; "), advice.empty() ? "check the hub with `inquest doctor --hub URL`" : advice);
    }

private:
    Table ask_one(const std::string& hub, const Query& query) const {
        const auto path = fmt::format("{}/{}?{}", kApiPath, query.command, encode_arguments(to_parameters(query)));
        const auto answer = HttpClient().fetch({.url = url_below(hub, path),
                                                .token = token_,
                                                .ca_file = config_.ca_file,
                                                .timeout = kLongestQuery,
                                                .max_bytes = kMaxAnswerBytes});
        if (answer.ok()) {
            return table_from_json(answer.body);
        }
        const auto shown = Url::parse(hub).shown;
        if (answer.status == 401) {
            throw Error(fmt::format("{} refused {}", shown, token_.empty() ? "a query without a token" : "the token"),
                        token_.empty() && !config_.read_token_file.empty()
                            ? fmt::format("this user cannot read {}", config_.read_token_file)
                            : "set [hub] read_token_file to a file that holds the hub's read token");
        }
        if (answer.status == 404) {
            throw Error(fmt::format("{} does not know the query '{}'", shown, query.command),
                        "check that it is a hub, and not of an older release");
        }
        const auto json = nlohmann::json::parse(answer.body, nullptr, false);
        const auto member = [&](const char* name) {
            return json.contains(name) && json[name].is_string() ? json[name].get<std::string>() : "";
        };
        if (member("error").empty()) {
            throw Error(fmt::format("{} answered {}", shown, answer.describe()));
        }
        throw answer.status == 400 ? bad_input(member("error"), member("advice"))
                                   : Error(fmt::format("{}: {}", shown, member("error")), member("advice"));
    }

    HubConfig config_;
    std::string token_;
    std::atomic<std::size_t> preferred_{0};
};

}  // namespace

Answers hub_answers(const HubConfig& config) {
    return [hubs = std::make_shared<RemoteHubs>(config)](const Query& query) { return hubs->ask(query); };
}

}  // namespace inquest
