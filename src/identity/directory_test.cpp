#include "identity/directory.h"

#include <filesystem>
#include <future>
#include <thread>

#include <gtest/gtest.h>

namespace inquest {
namespace {

TEST(Directory, AnswersAtOnceWhileOneNameHangsAndReportsLateNames) {
    std::promise<void> release;
    Directory directory([released = release.get_future().share()](const std::string&, const std::string& uid) {
        if (uid == "1") {
            released.wait();
        }
        return "user\n" + uid;
    });
    const auto wait_for_name = [&](std::uint32_t uid) {
        while (directory.user(uid) == std::to_string(uid)) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    };
    EXPECT_EQ(directory.user(1), "1");
    wait_for_name(2);
    EXPECT_EQ(directory.user(2), R"(user\x0a2)");
    EXPECT_EQ(directory.take_late_names().at(0).provisional, "2");

    release.set_value();
    wait_for_name(1);
    EXPECT_EQ(directory.take_late_names().at(0).name, R"(user\x0a1)");
    EXPECT_TRUE(directory.take_late_names().empty());
    directory.settle();
}

TEST(Directory, NamesAPodAfterItsLogDirectory) {
    auto directory = testing::TempDir() + "inquest-pods-XXXXXX";
    std::filesystem::create_directory(std::string(::mkdtemp(directory.data())) + "/prod_web-0_12ab-34cd");
    EXPECT_EQ(pod_name(directory, "12ab-34cd"), "pod:prod/web-0");
    EXPECT_EQ(pod_name(directory, "12ab"), "");
    std::filesystem::remove_all(directory);
}

}  // namespace
}  // namespace inquest
