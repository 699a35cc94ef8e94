#include "alerting/notify/receiver_client.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "http/access.h"

namespace inquest {
namespace {

constexpr std::string_view kAlertsPath = "/api/v2/alerts";

Fetch request_for(const AlertConfig& receiver, const std::string& url) {
    try {
        Url::parse(url);
    } catch (const Error& error) {
        throw bad_input(receiver.url_file.empty() ? "the receiver '" + receiver.name + "' has no http or https URL"
                                                  : receiver.url_file + " does not hold an http or https URL",
                        error.advice());
    }
    const bool is_whole = receiver.kind != AlertConfig::Kind::alertmanager || url.ends_with(kAlertsPath);
    Fetch request{.url = is_whole ? url : url_below(url, kAlertsPath),
                  .headers = {{"Content-Type", "application/json"}},
                  .token = receiver.token_file.empty() ? "" : read_secret(receiver.token_file),
                  .user = receiver.user,
                  .password = receiver.password_file.empty() ? "" : read_secret(receiver.password_file),
                  .ca_file = receiver.ca_file,
                  .may_use_proxy = true,
                  .max_bytes = 1'000'000};
    if (request.has_secret() || !receiver.url_file.empty()) {
        require_encryption(Url::parse(url), receiver.allow_plaintext);
    }
    return request;
}

// A server's page for an unknown path may repeat the request.
std::string without_secrets_of(const std::string& url, std::string text) {
    constexpr std::size_t kShortestSecret = 6;
    const auto shown = Url::parse(url).shown;
    if (const auto path = shown.find('/', shown.find("//") + 2); path < shown.size() - 1) {
        text = replaced(text, {{shown.substr(path), "/..."}});
    }
    for (const auto argument : split(std::string_view(url).substr(std::min(url.find('?'), url.size())), '&')) {
        if (const auto value = argument.substr(argument.find('=') + 1); value.size() >= kShortestSecret) {
            text = replaced(text, {{std::string(value), "..."}});
        }
    }
    return text;
}

}  // namespace

ReceiverClient::ReceiverClient(AlertConfig receiver) : receiver_(std::move(receiver)) {
    for (const auto& url : receiver_.url_file.empty() ? receiver_.urls : std::vector{read_secret(receiver_.url_file)}) {
        auto& request = members_.emplace_back().request = request_for(receiver_, url);
        if (receiver_.kind == AlertConfig::Kind::pagerduty) {
            routing_key_ = std::exchange(request.token, {});
        }
    }
}

Fetched ReceiverClient::Member::fetch(std::optional<std::string> body) {
    request.body = std::move(body);
    const auto url = Url::parse(request.url);
    try {
        auto answer = client.fetch(request);
        answer.body = answer.ok() ? answer.body : without_secrets_of(request.url, answer.body);
        return answer;
    } catch (const Error& error) {
        throw Error(replaced(error.what(), {{url.shown, url.host}}), error.advice());
    }
}

Fetched ReceiverClient::post(const Alert& alert, Seconds now) {
    const auto body = alert_body(receiver_, alert, now, routing_key_);
    auto answer = members_.size() == 1 ? members_.front().fetch(body) : post_to_cluster(body);
    if (!routing_key_.empty()) {
        answer.body = replaced(answer.body, {{routing_key_, "..."}});
    }
    return answer;
}

Fetched ReceiverClient::post_to_cluster(const std::string& body) {
    using namespace std::chrono_literals;
    std::optional<Fetched> best;
    std::vector<std::string> silences;
    const auto has_answered = [](const Member& member) {
        return member.posting.wait_for(0s) == std::future_status::ready;
    };
    const auto take_answer = [&](Member& member) -> std::optional<Fetched> {
        std::optional<Fetched> answer;
        try {
            answer = member.posting.get();
        } catch (const Error& error) {
            silences.emplace_back(error.what());
        }
        const bool fails = !answer || !answer->ok();
        if (!std::exchange(member.has_failed, fails) && fails) {
            log_warning(fmt::format("a member of {} takes no alerts: {}", receiver_.name,
                                    answer ? answer->describe() : silences.back()));
        }
        return answer;
    };
    std::vector<Member*> asked;
    for (auto& member : members_) {
        if (member.posting.valid() && has_answered(member)) {
            take_answer(member);
        }
        if (!member.posting.valid()) {
            member.posting = std::async(std::launch::async, &Member::fetch, &member, body);
            asked.push_back(&member);
        }
    }
    // Once one has taken the alert, the others get a second, unless they are known to fail.
    for (auto deadline_ns = INT64_MAX; !asked.empty() && monotonic_ns() < deadline_ns;) {
        asked.front()->posting.wait_for(5ms);
        std::erase_if(asked, [&](Member* member) {
            if (!has_answered(*member)) {
                return false;
            }
            if (auto answer = take_answer(*member); answer && (!best || answer->ok())) {
                best = std::move(answer);
            }
            return true;
        });
        if (best && best->ok()) {
            deadline_ns = std::ranges::all_of(asked, &Member::has_failed)
                              ? 0
                              : std::min(deadline_ns, monotonic_ns() + kNsPerSecond);
        }
    }
    if (!best) {
        throw Error(silences.empty() ? "no member has answered the last alert yet" : join(silences, "; "));
    }
    return *best;
}

std::optional<std::set<std::string>> ReceiverClient::cluster_members() {
    std::set<std::string> names;
    for (auto& member : members_) {
        if (member.posting.valid()) {
            continue;
        }
        auto request = member.request;
        request.body.reset();
        request.url = replaced(request.url, {{kAlertsPath, "/api/v2/status"}});
        try {
            const auto cluster = nlohmann::json::parse(member.client.fetch(request).body).at("cluster");
            if (cluster.value("status", "") == "settling") {
                return std::nullopt;
            }
            for (const auto& peer : cluster.at("peers")) {
                names.insert(peer.value("name", ""));
            }
        } catch (const std::exception&) {
            continue;  // What is not known to be one cluster is told twice rather than never.
        }
    }
    return names;
}

Check ReceiverClient::check(Member& member) const {
    using enum Check::Status;
    const bool is_alertmanager = receiver_.kind == AlertConfig::Kind::alertmanager;
    Check result{
        .subject = fmt::format("alerts to {} at {}", receiver_.name,
                               is_alertmanager ? replaced(Url::parse(member.request.url).shown, {{kAlertsPath, ""}})
                                               : Url::parse(member.request.url).host),
        .status = failed,
        .advice = "check its URL and its login; `inquest test-alert` sends an alert"};
    const auto is_denial = [](int status) { return status == 401 || status == 403 || status == 407; };
    Fetched answer;
    try {
        answer = member.fetch(is_alertmanager ? std::optional<std::string>("[]") : std::nullopt);
    } catch (const Error& error) {
        result.detail = error.what();
        return result;
    }
    // Many webhooks know only POST. One without a body is no alert, but it would start a workflow of Teams.
    if (!is_alertmanager && receiver_.kind != AlertConfig::Kind::teams && !answer.ok() && !is_denial(answer.status)) {
        try {
            answer = member.fetch("");
        } catch (const Error&) {
            answer.status = 500;
            answer.body = "it closed the connection";
        }
    }
    const int status = answer.status;
    if (answer.ok() && is_alertmanager) {
        return {result.subject, ok, "it takes alerts"};
    }
    if (is_alertmanager || is_denial(status) || status == 404 || status == 410 || status / 100 == 3 ||
        (status >= 502 && status <= 504)) {
        result.detail = answer.describe();
        return result;
    }
    if (status >= 500) {
        return {result.subject, limited, "a request without an alert got " + answer.describe(), result.advice};
    }
    return {result.subject, ok, "it answers; `inquest test-alert` shows whether an alert gets through"};
}

Checks ReceiverClient::check() {
    Checks checks;
    for (auto& member : members_) {
        checks.push_back(check(member));
    }
    // The other members of a cluster still deliver.
    if (std::ranges::count(checks, Check::Status::ok, &Check::status) > 0) {
        for (auto& each : checks) {
            each.status = std::min(each.status, Check::Status::limited);
        }
    }
    return checks;
}

void ReceiverClient::cancel() {
    for (auto& member : members_) {
        member.client.cancel();
    }
}

}  // namespace inquest
