#include "identity/directory.h"

#include <filesystem>
#include <future>
#include <thread>

#include <gtest/gtest.h>

#include "base/file.h"
#include "identity/subordinate_uids.h"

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

TEST(Directory, HasAnotherProvisionalTextForEachOwnerOfARange) {
    const auto path = testing::TempDir() + "inquest-subuid-" + std::to_string(::getpid());
    write_file(path, "alice:100000:10\n");
    Directory directory([](const std::string&, const std::string&) { return ""; }, path);
    const auto wait_for = [&](const std::string& text) {
        while (directory.user(100001) != text) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        EXPECT_TRUE(is_provisional("user", text));
    };
    wait_for("100001/alice");
    write_file(path, "bob:100000:10\n");
    wait_for("100001/bob");
    std::filesystem::remove(path);
    wait_for("100001");
}

TEST(SubordinateUids, HaveAnOwnerOnlyWithinOneOwnersRanges) {
    const SubordinateUids uids(
        "# a:0:9\nalice:100:10\nalice:105:10\nbroken:200\n5002:300:10\nlxd:305:1\nall:4294967290:99");
    for (const auto& [uid, owner] : {std::pair{0U, ""},
                                     {99, ""},
                                     {100, "alice"},
                                     {107, "alice"},
                                     {114, "alice"},
                                     {115, ""},
                                     {200, ""},
                                     {300, "5002"},
                                     {305, ""},
                                     {4294967294, "all"}}) {
        EXPECT_EQ(uids.owner_of(uid), owner) << uid;
    }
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
