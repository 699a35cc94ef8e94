#include "format/prometheus/scraper.h"

#include <atomic>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "http/server.h"

namespace inquest {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Answers /metrics with a redirect to `location`, and /metrics/ with a page.
struct Endpoint {
    explicit Endpoint(std::string_view listen = "127.0.0.1:0")
        : server({.listen = ListenAddress::parse(listen)},
                 {{"GET", "/metrics*", {}, [this](const Request& request) { return answer(request); }}}) {}

    Response answer(const Request& request) {
        ++requests;
        return request.path == "/metrics/" ? Response{.body = "a 5\n"}
                                           : Response{.status = status, .headers = {{"Location", location}}};
    }

    long double scraped(const std::string& credentials = "") const {
        const auto url = replaced(server.url(), {{"//", "//" + credentials}}) + "/metrics";
        return Scraper({.url = url}, kNsPerSecond).scrape().latest("a").at(0)->value;
    }

    int status = 307;
    std::string location;
    std::atomic<int> requests = 0;
    HttpServer server;
};

TEST(Scraper, FollowsEveryKindOfRedirectOnTheSameHost) {
    Endpoint endpoint;
    const Endpoint other_port;
    for (const int status : {301, 302, 303, 307, 308}) {
        for (const auto& origin : {std::string(), endpoint.server.url(), other_port.server.url()}) {
            endpoint.status = status;
            endpoint.location = origin + "/metrics/";
            EXPECT_EQ(endpoint.scraped(), 5) << status << origin;
        }
    }
}

TEST(Scraper, NamesAnotherHostWithoutAskingIt) {
    Endpoint endpoint;
    const Endpoint other_host("127.0.0.2:0");
    endpoint.location = other_host.server.url() + "/metrics/";
    EXPECT_THAT([&] { endpoint.scraped(); }, ThrowsMessage<Error>(HasSubstr(endpoint.location.substr(0, 20))));
    EXPECT_EQ(other_host.requests, 0);
}

TEST(Scraper, TakesASecretAlongOnlyOnTheSamePort) {
    Endpoint endpoint;
    const Endpoint other_port;
    endpoint.location = "/metrics/";
    EXPECT_EQ(endpoint.scraped("me:secret@"), 5);
    endpoint.location = other_port.server.url() + "/metrics/";
    EXPECT_THAT([&] { endpoint.scraped("me:secret@"); }, ThrowsMessage<Error>(HasSubstr("would get the secret")));
    EXPECT_EQ(other_port.requests, 0);
}

TEST(Scraper, GivesUpOnARedirectThatLeadsNowhere) {
    Endpoint endpoint;
    endpoint.location = "/metrics";
    EXPECT_THAT([&] { endpoint.scraped(); }, ThrowsMessage<Error>(HasSubstr("more than 5 times")));
}

}  // namespace
}  // namespace inquest
