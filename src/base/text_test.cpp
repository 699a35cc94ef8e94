#include "base/text.h"

#include <fnmatch.h>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"

namespace inquest {
namespace {

TEST(Printable, KeepsEveryScript) {
    EXPECT_EQ(printable("bjørn 数据 🙂 a\\b"), "bjørn 数据 🙂 a\\b");
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
    EXPECT_EQ(printable("\x1b[2J\n\x7f"), R"(\x1b[2J\x0a\x7f)");
    EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");
    EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), R"(\xe2\x80\xae)");
}

TEST(Printable, EscapesEveryKindOfBrokenUtf8) {
    EXPECT_EQ(printable("\xe6\x95"), R"(\xe6\x95)");
    EXPECT_EQ(printable("\xe0\x80\xaf"), R"(\xe0\x80\xaf)");
    EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");
    EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");
}

RC_GTEST_PROP(Printable, ChangesNothingTheSecondTime, (const std::string& text)) {
    RC_ASSERT(printable(printable(text)) == printable(text));
}

RC_GTEST_PROP(Globs, AgreeWithTheCLibrary, ()) {
    const auto made_of = [](const std::string& letters) {
        return *rc::gen::resize(6, rc::gen::container<std::string>(rc::gen::elementOf(letters)));
    };
    const auto pattern = made_of("a/**?");
    const auto text = made_of("a/*");
    RC_ASSERT(glob_matches(pattern, text) == (::fnmatch(pattern.c_str(), text.c_str(), 0) == 0));
}

TEST(Suggestions, NameTheNearKeyOrAllOfThem) {
    EXPECT_EQ(suggest("Max_Sise", {"cluster", "max_size"}), "did you mean 'max_size'?");
    EXPECT_EQ(suggest("colour", {"cluster", "max_size"}), "use one of: cluster, max_size");
}

TEST(ShellWords, SurviveQuotesAndSpaces) {
    EXPECT_EQ(shell_quoted("user=alice"), "user=alice");
    EXPECT_EQ(shell_quoted(""), "''");
    EXPECT_EQ(shell_quoted("it's $(x)"), R"('it'\''s $(x)')");
}

TEST(Decoding, FollowsTheByteOrderMark) {
    using namespace std::string_literals;
    for (const auto& bytes :
         {"\xff\xfe\xe9\0\x3d\xd8\x42\xde"s, "\xfe\xff\0\xe9\xd8\x3d\xde\x42"s, "\ufeffé🙂"s, "é🙂"s}) {
        EXPECT_EQ(decoded_text(bytes), "é🙂");
    }
    EXPECT_THROW(decoded_text("\xff\xfe\x3d\xd8x\0"s), Error);
    EXPECT_THROW(decoded_text("\xff\xfex"), Error);
}

TEST(Splitting, KeepsEmptyParts) {
    EXPECT_EQ(split(",a,,", ','), (std::vector<std::string_view>{"", "a", "", ""}));
}

}  // namespace
}  // namespace inquest
