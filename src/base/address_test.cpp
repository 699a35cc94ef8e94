#include "base/address.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"

namespace inquest {
namespace {

TEST(Addresses, OfBothFamiliesHaveOneText) {
    EXPECT_EQ(Address::parse("FD00:0005:0:0::1")->text(), "fd00:5::1");
    EXPECT_EQ(Address::parse("::ffff:10.5.1.255")->text(), "10.5.1.255");
    EXPECT_TRUE(Address::parse("127.9.9.9")->is_loopback());
    EXPECT_TRUE(Address::parse("::1")->is_loopback());
    EXPECT_FALSE(Address::parse("::127.0.0.1")->is_loopback());
}

TEST(Addresses, AreRefusedInShortOctalOrPaddedForms) {
    for (const char* text : {"", "10.5.1", "010.5.1.1", "10.5.1.256", "10.5.1.1:80", "fe80::1%eth0"}) {
        EXPECT_EQ(Address::parse(text), std::nullopt) << text;
    }
    EXPECT_EQ(Address::parse(std::string_view("10.5.1.1\0x", 10)), std::nullopt);
}

TEST(Prefixes, EndAtTheirLastBit) {
    const auto prefix = Prefix::parse("10.5.4.0/22");
    EXPECT_TRUE(prefix.contains(*Address::parse("10.5.7.255")));
    EXPECT_FALSE(prefix.contains(*Address::parse("10.5.8.0")));
    EXPECT_FALSE(Prefix::parse("0.0.0.0/0").contains(*Address::parse("fd00::1")));
    EXPECT_EQ(Prefix::parse("10.5.1.7").text(), "10.5.1.7/32");
}

TEST(Prefixes, WithBitsPastTheirLengthAreRefusedWithBothMeanings) {
    try {
        Prefix::parse("10.5.1.7/24");
        FAIL();
    } catch (const Error& error) {
        EXPECT_EQ(error.advice(), "write 10.5.1.0/24 for the network, or 10.5.1.7 for the one host");
    }
    for (const char* text : {"10.5.1.0/33", "fd00::/129", "10.5.1.0/", "10.5.1.0/-1", "10.5.1.0/24/8", "/24"}) {
        EXPECT_THROW(Prefix::parse(text), Error) << text;
    }
}

RC_GTEST_PROP(Prefixes, HoldTheirAddressAndReadBack, (const std::array<std::uint8_t, 16>& bytes, bool v4)) {
    const auto address = Address::from_bytes(bytes.data(), v4 ? 4 : 16);
    const auto prefix = Prefix::around(address, *rc::gen::inRange(v4 ? 96U : 0U, 129U));
    RC_ASSERT(Address::parse(address.text()) == address);
    RC_ASSERT(prefix.contains(address));
    RC_ASSERT(Prefix::parse(prefix.text()) == prefix);
}

}  // namespace
}  // namespace inquest
