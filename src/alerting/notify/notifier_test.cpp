#include "alerting/notify/notifier.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "store/memory/memory_history.h"

namespace inquest {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Alerting : public testing::Test {
protected:
    Finding open(const std::string& id, std::string_view severity = kPage) {
        Finding finding{.id = id,
                        .kind = "silent-agent",
                        .severity = std::string(severity),
                        .started_at = now - 30,
                        .detected_at = now,
                        .about = {{"host", {"a"}}}};
        store.put(std::vector{to_record(finding)});
        store.put(alerts_due({receiver}, finding));
        return finding;
    }

    void close(Finding finding) {
        finding.ended_at = now;
        ++finding.revision;
        store.put(std::vector{to_record(finding)});
    }

    // Each call is a new process.
    void run(Seconds seconds) {
        Notifier notifier(store, receiver, [&](const Alert& alert, Seconds at) {
            ++attempts;
            const auto body = nlohmann::json::parse(alert_body(receiver, alert, at));
            const int answer = body.contains("id") && body["id"] == "poison" ? 400 : status;
            if (answer == 200) {
                received.push_back(body);
            }
            return Fetched{.status = answer, .retry_after_seconds = retry_after};
        });
        for (const Seconds end = now + seconds; now < end; ++now) {
            try {
                notifier.deliver(now);
            } catch (const Error&) {
                EXPECT_NE(status, 200);
            }
        }
    }

    std::vector<std::string> hooks() const {
        std::vector<std::string> all;
        all.reserve(received.size());
        for (const auto& body : received) {
            all.push_back(body["id"].get<std::string>() + " " + body["status"].get<std::string>());
        }
        return all;
    }

    MemoryHistory store;
    AlertConfig receiver{.name = "r", .kind = AlertConfig::Kind::webhook};
    Seconds now = 1'800'000'000;
    int status = 200;
    Seconds retry_after = 0;
    int attempts = 0;
    std::vector<nlohmann::json> received;
};

TEST_F(Alerting, AWebhookHearsOnceOfTheStartAndOnceOfTheEndAcrossRestarts) {
    const auto finding = open("x");
    run(100);
    store.put(alerts_due({receiver}, finding));
    run(5);
    close(finding);
    run(5);
    run(5);
    EXPECT_THAT(hooks(), ElementsAre("x firing", "x resolved"));
}

TEST_F(Alerting, AReceiverThatWasDownGetsAllThatItMissedPagesFirstAndWasNotFlooded) {
    status = 503;
    close(open("n", kNotice));
    run(300);
    close(open("p"));
    run(300);
    EXPECT_LT(attempts, 60);
    status = 200;
    run(1);
    EXPECT_THAT(hooks(), ElementsAre("p firing", "p resolved", "n firing", "n resolved"));
}

TEST_F(Alerting, AReceiverThatAsksForAPauseGetsIt) {
    status = 429;
    retry_after = 60;
    open("x");
    open("y");
    run(122);
    EXPECT_EQ(attempts, 2);
}

TEST_F(Alerting, AReceiverIsNotToldOfItsOwnFailure) {
    EXPECT_THAT(alerts_due({receiver}, {.severity = "page", .about = {{"receiver", {"r"}}}}), IsEmpty());
    EXPECT_EQ(alerts_due({receiver}, {.severity = "page", .about = {{"receiver", {"other"}}}}).size(), 1U);
}

TEST_F(Alerting, AnAlertThatIsRefusedHoldsUpNoOther) {
    open("poison");
    open("x");
    run(10);
    EXPECT_THAT(hooks(), ElementsAre("x firing"));
    EXPECT_EQ(attempts, 2);
}

TEST_F(Alerting, AReceiverOfPagesGetsNoNotices) {
    receiver.pages_only = true;
    open("n", kNotice);
    run(1);
    EXPECT_THAT(received, IsEmpty());
}

TEST_F(Alerting, AlertmanagerIsRemindedUnderLabelsThatNeverChange) {
    receiver.kind = AlertConfig::Kind::alertmanager;
    auto finding = open("x");
    run(100);
    finding.concerns("host", "b");
    close(finding);
    run(100);
    ASSERT_EQ(received.size(), 5U);
    EXPECT_EQ(received.front()[0]["labels"]["alertname"], "InquestSilentAgent");
    EXPECT_EQ(received.back()[0]["labels"], received.front()[0]["labels"]);
    EXPECT_EQ(received.back()[0]["endsAt"], format_time(now - 100));
}

TEST_F(Alerting, AnAlertThatEndedUnsentFiresLongEnoughForAlertmanagerToTellSomebody) {
    receiver.kind = AlertConfig::Kind::alertmanager;
    close(open("x"));
    run(receiver.hold);
    EXPECT_GT(received.back()[0]["endsAt"], format_time(now));
    run(1);
    EXPECT_LT(received.back()[0]["endsAt"], format_time(now));
}

TEST(Webhook, KeepsTheFormatOfTheFirstRelease) {
    const auto finding = parse_finding(read_file("tests/fixtures/finding-format-1.json", 100'000)).value_or(Finding{});
    auto body = nlohmann::json::parse(alert_body({.kind = AlertConfig::Kind::webhook}, {finding, finding, true}, 0));
    for (const char* added : {"text", "labels", "url"}) {
        EXPECT_EQ(body.erase(added), 1U);
    }
    EXPECT_EQ(body, nlohmann::json::parse(read_file("tests/fixtures/webhook-format-1.json", 100'000)));
}

}  // namespace
}  // namespace inquest
