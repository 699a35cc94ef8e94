#include "http/server.h"

#include <future>

#include <gmock/gmock.h>

#include "base/error.h"
#include "http/client.h"

namespace inquest {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Served : testing::Test {
    std::promise<void> entered;
    std::promise<void> release;
    HttpClient client;
    HttpServer server{
        {.listen = ListenAddress::parse("127.0.0.1:0")},
        {{"POST", "/echo", {}, [](const Request& request) { return Response{.body = request.body}; }, 100'000},
         {"GET", "/arguments/*", {}, [](const Request& r) { return Response{.body = r.arguments.at(0).second}; }},
         {"GET", "/bad", {}, [](const Request&) -> Response { throw bad_input("a \"word\"\n", "another"); }},
         {"GET", "/stuck", {}, [this](const Request&) {
              entered.set_value();
              release.get_future().wait();
              return Response{};
          }}}};
};

TEST_F(Served, ABodyArrivesWhole) {
    const std::string body(100'000, '\0');
    EXPECT_EQ(client.fetch({.url = server.url() + "/echo", .body = body}).body, body);
}

TEST_F(Served, AnyBytesSurviveAsAnArgument) {
    const std::string text("a&b=c +%\0\xff", 10);
    EXPECT_EQ(client.fetch({.url = server.url() + "/arguments/x?" + encode_arguments({{"k", text}})}).body, text);
}

TEST_F(Served, WhatNoRouteTakesIsRefused) {
    EXPECT_EQ(client.fetch({.url = server.url() + "/nothing"}).status, 404);
    EXPECT_EQ(client.fetch({.url = server.url() + "/echo"}).status, 405);
    EXPECT_EQ(
        client.fetch({.url = server.url() + "/echo", .body = "", .headers = {{"Content-Length", "100001"}}}).status,
        413);
}

TEST_F(Served, BadInputBecomesStatus400) {
    const auto answer = client.fetch({.url = server.url() + "/bad"});
    EXPECT_EQ(answer.status, 400);
    EXPECT_EQ(answer.body, "{\"error\": \"a \\\"word\\\"\\\\x0a\", \"advice\": \"another\"}\n");
}

TEST_F(Served, AnAnswerPastTheLimitIsAnError) {
    EXPECT_THAT([&] { client.fetch({.url = server.url() + "/echo", .body = "12345", .max_bytes = 4}); },
                ThrowsMessage<Error>(HasSubstr("larger than")));
}

TEST_F(Served, CancellingEndsAFetchAndAStuckHandlerHoldsUpNobody) {
    auto stuck = std::async([&] { client.fetch({.url = server.url() + "/stuck", .timeout = std::chrono::hours(1)}); });
    entered.get_future().wait();
    EXPECT_EQ(HttpClient().fetch({.url = server.url() + "/echo", .body = "x"}).body, "x");
    client.cancel();
    EXPECT_THROW(stuck.get(), Error);
    release.set_value();
}

TEST(Url, NeverShowsAPasswordOrArguments) {
    EXPECT_EQ(Url::parse("https://ann:secret@[::1]:8123/x?password=secret").shown, "https://[::1]:8123/x");
    EXPECT_THAT([] { Url::parse("ftp://ann:secret@host/"); }, ThrowsMessage<Error>(Not(HasSubstr("secret"))));
}

TEST(Url, KnowsWhetherItHoldsCredentials) {
    for (const auto* url : {"http://a:b@host", "http://a@host", "http://host/?x=1&API_KEY=2", "http://host/token/a/"}) {
        EXPECT_TRUE(Url::parse(url).has_credentials) << url;
    }
    EXPECT_FALSE(Url::parse("http://host/snmp?target=key-switch&module=if_mib").has_credentials);
}

TEST(ListenAddress, IsOnLoopbackUnlessItSaysOtherwise) {
    EXPECT_EQ(ListenAddress::parse(":80").text(), "127.0.0.1:80");
    EXPECT_EQ(ListenAddress::parse("80").text(), "127.0.0.1:80");
    EXPECT_EQ(ListenAddress::parse("[::]:80").text(), "[::]:80");
    for (const auto* wrong : {"", "127.0.0.1", "::1:80", "host:80", "127.0.0.1:65536"}) {
        EXPECT_THROW(ListenAddress::parse(wrong), Error) << wrong;
    }
}

}  // namespace
}  // namespace inquest
