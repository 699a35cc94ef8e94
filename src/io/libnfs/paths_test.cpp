#include "io/libnfs/paths.h"

#include <gmock/gmock.h>

namespace inquest {
namespace {

std::string word(char value) {
    return std::string(3, '\0') + value;
}

std::string opaque(const std::string& text) {
    return word(static_cast<char>(text.size())) + text + std::string((4 - text.size() % 4) % 4, '\0');
}

TEST(HandlePaths, FollowMountLookupAndCreate) {
    HandlePaths paths;
    paths.note_call(1, true, opaque("/srv/vm"));
    paths.note_reply(1, word(0) + opaque("root"));
    paths.note_call(2, false, opaque("root") + opaque("acme"));
    paths.note_reply(2, word(0) + opaque("folder"));
    paths.note_call(3, false, opaque("folder") + opaque("a\nb"));
    paths.note_reply(3, word(0) + word(1) + opaque("file"));
    const auto path = paths.find(HandlePaths::hash_of("file"));
    EXPECT_EQ(path.mount, "/srv/vm");
    EXPECT_EQ(path.file, "/srv/vm/acme/a\\x0ab");
}

TEST(HandlePaths, LearnNothingFromAFailureOrACutMessage) {
    HandlePaths paths;
    paths.note_call(1, true, opaque("/srv/vm"));
    paths.note_reply(1, word(2) + opaque("root"));
    paths.note_call(2, true, opaque("/srv/vm").substr(0, 8));
    paths.note_reply(2, word(0) + opaque("root"));
    EXPECT_THAT(paths.find(HandlePaths::hash_of("root")).file, testing::StartsWith("(handle)"));
}

}  // namespace
}  // namespace inquest
