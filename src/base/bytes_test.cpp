#include "base/bytes.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest {
namespace {

RC_GTEST_PROP(Bytes, ReadBackAndNoticeEveryCut, (std::uint64_t number, const std::string& text)) {
    std::string bytes;
    put_number(bytes, number);
    put_text(bytes, text);
    ByteReader whole(bytes);
    RC_ASSERT(whole.number() == number);
    RC_ASSERT(std::string(whole.text()) == text);

    ByteReader cut(std::string_view(bytes).substr(0, *rc::gen::inRange<std::size_t>(0, bytes.size())));
    RC_ASSERT_THROWS_AS((cut.number(), cut.text()), Error);
}

RC_GTEST_PROP(Compression, NeverGivesOtherBytesAfterABitFlips, (const std::string& text)) {
    auto packed = compress(text);
    RC_ASSERT(decompress(packed, text.size()) == text);
    packed[*rc::gen::inRange<std::size_t>(0, packed.size())] ^= 1 << *rc::gen::inRange(0, 8);
    try {
        RC_ASSERT(decompress(packed, 1000) == text);
    } catch (const Error& error) {
        RC_ASSERT(error.is_bad_input());
    }
}

TEST(Compression, RefusesContentPastTheLimit) {
    EXPECT_THROW(decompress(compress(std::string(1001, 'x')), 1000), Error);
}

}  // namespace
}  // namespace inquest
