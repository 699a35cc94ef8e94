#include <algorithm>

#include <fmt/core.h>

#include "alerting/evidence.h"
#include "alerting/notify/receiver_client.h"
#include "base/identifier.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "core/config_reader/checks.h"

namespace inquest {
namespace {

// Returns what became of it. The alert ends by itself wherever it can do so and still reach a person.
std::string send_test(const AlertConfig& receiver, const std::string& host) {
    using enum AlertConfig::Kind;
    const Seconds now = wall_seconds();
    Finding finding{.id = random_id(),
                    .kind = "test",
                    .severity = std::string(kPage),
                    .subject = host,
                    .started_at = now,
                    .detected_at = now,
                    .about = {{"host", {host}}},
                    .evidence = evidence_text(
                        {{"text", "This is a test of the receiver " + receiver.name + ". Nothing is wrong."}})};
    ReceiverClient client(receiver);
    const auto post = [&](bool is_resolved, Seconds at) {
        if (const auto answer = client.post({finding, finding, is_resolved}, at); !answer.ok()) {
            throw Error(answer.describe());
        }
    };
    if (receiver.kind == alertmanager) {
        // An alert whose end is still to come is firing until then.
        finding.ended_at = now + std::max<Seconds>(receiver.hold, 1);
        post(true, *finding.ended_at);
    } else {
        post(false, now);
    }
    if (receiver.kind == webhook) {
        finding.ended_at = now;
        post(true, now);
    }
    return receiver.kind == pagerduty ? "taken; resolve it in PagerDuty" : "taken";
}

int run_test_alert(const Arguments& arguments) {
    const auto config = config_from(arguments);
    auto receivers = config.get<Receivers>();
    if (receivers.empty()) {
        throw bad_input("the configuration has no receiver of alerts", "add an [[alert]] section");
    }
    if (!arguments.subject.empty()) {
        const auto names = names_of(receivers);
        std::erase_if(receivers, [&](const AlertConfig& each) { return each.name != arguments.subject; });
        if (receivers.empty()) {
            throw bad_input(fmt::format("there is no receiver '{}'", arguments.subject),
                            suggest(arguments.subject, names));
        }
    }
    int status = 0;
    for (const auto& receiver : receivers) {
        try {
            print_output(fmt::format("{:8} {}: {}\n", "ok", receiver.name, send_test(receiver, host_from(arguments))));
        } catch (const Error& error) {
            print_output(fmt::format("{:8} {}: {}\n", "failed", receiver.name, printable(error.what())));
            status = 1;
        }
    }
    return status;
}

}  // namespace

Command test_alert_command() {
    return {.name = "test-alert",
            .summary = "Send a test alert to one receiver, or to all",
            .subject = "RECEIVER",
            .subject_is_optional = true,
            .options = {config_option()},
            .footer =
                "It has the severity page, so it wakes whoever is on call. The exit status is 1 if a receiver failed.",
            .run = run_test_alert};
}

}  // namespace inquest
