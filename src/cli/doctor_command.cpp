#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/core.h>

#include "cli/agent_cost.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "daemon/hub_checks.h"

namespace inquest {
namespace {

std::string status_name(Check::Status status) {
    return std::array{"ok", "limited", "failed"}[static_cast<std::size_t>(status)];
}

Table checks_table(const Checks& checks) {
    Table table{.columns = {{"subject"}, {"status"}, {"detail"}, {"advice"}}};
    for (const auto& check : checks) {
        table.rows.push_back(
            {check.subject, status_name(check.status), check.detail, check.advice.empty() ? Cell{} : check.advice});
    }
    return table;
}

std::string checks_text(const Checks& checks) {
    std::string text;
    for (const auto& check : checks) {
        text +=
            fmt::format("{:8} {}: {}\n", status_name(check.status), printable(check.subject), printable(check.detail));
        if (!check.advice.empty()) {
            text += fmt::format("{:8} try: {}\n", "", printable(check.advice));
        }
    }
    return text;
}

// A fleet shares one configuration, which does not say which host is the hub.
bool is_only_an_agent(const HubConfig& hub) {
    std::error_code unknown;
    return !hub.urls.empty() && !std::filesystem::exists(kDefaultHubDirectory, unknown) &&
           std::ranges::none_of(hub.urls, [](const std::string& url) {
               return glob_matches("*//localhost*", url) || glob_matches("*//127.*", url) ||
                      glob_matches("*//[::1]*", url);
           });
}

int run_doctor(const Arguments& arguments) {
    const auto config = config_from(arguments);
    auto checks = product().check_sources(
        config, {.capture = true, .remote = true, .local = true, .cgroup = arguments.value("cgroup")});
    std::ranges::move(check_agent_cost(), std::back_inserter(checks));
    std::ranges::move(check_hubs(config.get<HubConfig>()), std::back_inserter(checks));
    std::ranges::move(check_receivers(config.get<Receivers>(), is_only_an_agent(config.get<HubConfig>())),
                      std::back_inserter(checks));
    if (arguments.has("json")) {
        print_table(checks_table(checks), arguments);
    } else {
        print_output(checks_text(checks));
    }
    return std::any_of(checks.begin(), checks.end(), [](const Check& c) { return c.status == Check::Status::failed; })
               ? 1
               : 0;
}

}  // namespace

Command doctor_command() {
    return {.name = "doctor",
            .summary = "What works on this host, what does not, and how to fix it",
            .options = {config_option(), cgroup_option(), hub_option("Check the way to this hub"), json_option()},
            .footer = "It attaches nothing, and raises no alert. The exit status is 1 if a check failed.",
            .run = run_doctor};
}

}  // namespace inquest
