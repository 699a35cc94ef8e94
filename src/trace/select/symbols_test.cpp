#include <gmock/gmock.h>

#include "trace/select/symbols.h"

namespace inquest::trace {
namespace {

TEST(KernelSymbols, NamesAnAddressByTheFirstNameOfTheSymbolThatItLiesIn) {
    const KernelSymbols symbols(
        "0000000000017bc0 A __preempt_count\n"
        "ffffffff81000100 T memcpy\n"
        "ffffffff81000100 T __memcpy\n"
        "ffffffffc0002000 t ext4_sync_file\t[ext4]\n"
        "ffffffffc0001000 t ext4_readdir\t[ext4]\n");
    EXPECT_TRUE(symbols.has_addresses());
    EXPECT_EQ(symbols.name_at(0xffffffff81000104), "memcpy");
    EXPECT_EQ(symbols.name_at(0xffffffffc0001000), "ext4_readdir");
    EXPECT_EQ(symbols.name_at(1), "");
    EXPECT_EQ(symbols.address_of("__preempt_count"), 0x17bc0U);
    EXPECT_EQ(symbols.all().back().module, "ext4");
}

TEST(KernelSymbols, KnowsWhenTheKernelHidesItsAddresses) {
    EXPECT_FALSE(KernelSymbols("0000000000000000 T memcpy\n").has_addresses());
    EXPECT_FALSE(KernelSymbols("").has_addresses());
}

}  // namespace
}  // namespace inquest::trace
