#include "base/units.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace inquest {
namespace {

TEST(Durations, AreReadInEveryUnitAndInSums) {
    EXPECT_EQ(parse_duration_ns("250us"), 250'000);
    EXPECT_EQ(parse_duration_ns("250µs"), 250'000);
    EXPECT_EQ(parse_duration_ns(" 1.5 s "), 1'500'000'000);
    EXPECT_EQ(parse_duration_ns("1h30m"), 5'400'000'000'000);
    EXPECT_EQ(parse_duration_ns("400 days"), 34'560'000'000'000'000);
}

TEST(Durations, AreRefusedWhereOneWouldHaveToGuess) {
    for (const char* text : {"", "10", "s", "-1s", "1,5s", "1.2.3s", "1M", "1e3s", "1h 30", "300000w"}) {
        EXPECT_EQ(parse_duration_ns(text), std::nullopt) << text;
    }
}

TEST(Sizes, KeepDecimalAndBinaryPrefixesApart) {
    EXPECT_EQ(parse_bytes("500 MB"), 500'000'000U);
    EXPECT_EQ(parse_bytes("2GiB"), 2'147'483'648U);
    for (const char* text : {"500", "500 Mb", "1,5 GB", "1 GB 2", "-1 B", "9999999 TB"}) {
        EXPECT_EQ(parse_bytes(text), std::nullopt) << text;
    }
}

TEST(Rates, KeepBitsAndBytesApart) {
    EXPECT_EQ(parse_bits_per_second("80 Mbit/s"), 80e6);
    EXPECT_EQ(parse_bits_per_second("80mbit"), 80e6);
    EXPECT_EQ(parse_bits_per_second("10Gbps"), 10e9);
    EXPECT_EQ(parse_bits_per_second("125 Mb/s"), 125e6);
    EXPECT_EQ(parse_bits_per_second("125 MB/s"), 1e9);
    EXPECT_EQ(parse_bits_per_second("80M"), std::nullopt);
}

TEST(Figures, HaveThreeDigitsAlsoWhereRoundingCarries) {
    EXPECT_EQ(format_bytes(999), "999 B");
    EXPECT_EQ(format_bytes(9996), "10.0 kB");
    EXPECT_EQ(format_bytes(999'500), "1.00 MB");
    EXPECT_EQ(format_bytes(-1500), "-1.50 kB");
    EXPECT_EQ(format_bits_per_second(80e6), "80.0 Mbit/s");
    EXPECT_EQ(format_count(12'345), "12.3k");
    EXPECT_EQ(format_duration_ns(4.2e6), "4.20 ms");
    EXPECT_EQ(format_share(0.9314), "93.1%");
    EXPECT_EQ(format_share(0.99965), "99.96%");
    EXPECT_EQ(format_share(1 - 1e-12), "99.999999%");
    EXPECT_EQ(format_share(1), "100.0%");
    EXPECT_EQ(format_seconds(45), "45s");
    EXPECT_EQ(format_seconds(125), "2m 5s");
    EXPECT_EQ(format_seconds(3 * 86400 + 4 * 3600 + 59), "3d 4h");
}

RC_GTEST_PROP(Sizes, ReadBackWithinHalfAPercentOfWhatWasPrinted, (std::uint32_t bytes)) {
    const auto read = parse_bytes(format_bytes(bytes));
    RC_ASSERT(read.has_value());
    RC_ASSERT(std::abs(static_cast<double>(*read) - bytes) <= bytes * 0.00503);
}

RC_GTEST_PROP(Durations, AreTheSumOfTheirParts, (std::uint8_t hours, std::uint8_t minutes, std::uint16_t ms)) {
    const std::int64_t expected_ms = (hours * 60LL + minutes) * 60'000 + ms;
    RC_ASSERT(parse_duration_ns(fmt::format("{}h {}m{}ms", +hours, +minutes, ms)).value() == expected_ms * 1'000'000);
}

}  // namespace
}  // namespace inquest
