#include "trace/select/selection.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"

namespace inquest::trace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<Probe> small_kernel() {
    auto functions = parse_function_list(
        "start_kernel\nbrand_new_driver\nvfs_read\nbrand_new_helper\nvfs_write.isra.0\n__ftrace_invalid_address___64\n"
        "schedule\nmigrate_disable\n__cond_resched\nnfs_file_read [nfs]\nnfs4_open [nfsv4]\ndelay_map [dm_delay]\n"
        "__traceiter_nfs_readpage_done [nfs]\n");
    label_built_in(functions,
                   "# note\n[other]\nstart_kernel\n[sched]\nschedule __cond_resched\n[vfs]\nvfs_read vfs_write\n");
    return functions;
}

std::vector<std::string> names_of(const std::vector<Probe>& probes) {
    std::vector<std::string> names(probes.size());
    std::ranges::transform(probes, names.begin(), &Probe::name);
    return names;
}

std::vector<std::string> chosen(const Request& request) {
    return names_of(select_functions(small_kernel(), request).probes);
}

std::string refusal_of(const Request& request) {
    try {
        chosen(request);
    } catch (const Error& error) {
        EXPECT_TRUE(error.is_bad_input());
        return std::string(error.what()) + "; " + error.advice();
    }
    return "accepted";
}

TEST(Selection, GivesAnUnknownFunctionTheSubsystemThatBothNeighboursShare) {
    EXPECT_THAT(chosen({{"vfs"}}), ElementsAre("vfs_read", "brand_new_helper", "vfs_write.isra.0"));
}

TEST(Selection, TakesModulesTheirFamiliesNamesAndGlobs) {
    EXPECT_THAT(chosen({{"nfs"}}), ElementsAre("nfs_file_read", "nfs4_open"));
    EXPECT_THAT(chosen({{"nfsv4", "dm-delay"}}), ElementsAre("nfs4_open", "delay_map"));
    EXPECT_THAT(chosen({{"vfs_write", "*_read"}, {"nfs"}}), ElementsAre("vfs_read", "vfs_write.isra.0"));
}

TEST(Selection, NeverHoldsADangerousFunctionAndAHotOneOnlyOnRequest) {
    EXPECT_THAT(chosen({{"sched"}}), ElementsAre("schedule"));
    EXPECT_THAT(chosen({{"sched"}, {}, true}), ElementsAre("schedule", "__cond_resched"));
    EXPECT_THAT(refusal_of({{"migrate_disable"}}), HasSubstr("not safe"));
}

TEST(Selection, AdvisesOnANameThatMatchesNothing) {
    EXPECT_THAT(refusal_of({{"shed"}}), HasSubstr("did you mean 'sched'"));
    EXPECT_THAT(refusal_of({{"vfs"}, {"vfs_raed"}}), HasSubstr("did you mean 'vfs_read'"));
    EXPECT_THAT(refusal_of({{"xfs"}}), HasSubstr("modprobe xfs"));
    EXPECT_THAT(refusal_of({{"vfs"}, {"*"}}), HasSubstr("leaves nothing"));
}

TEST(FunctionList, KeepsFtracesNumberingAndTheAddresses) {
    EXPECT_EQ(small_kernel()[5].number, 7U);
    const auto listed = parse_function_list("ffffffffc05503c4 nfs3_set_acl [nfsv3]\n");
    ASSERT_THAT(names_of(listed), ElementsAre("nfs3_set_acl"));
    EXPECT_EQ(listed[0].address, 0xffffffffc05503c4U);
}

TEST(SubsystemTable, KnowsFileSystemsThatOtherKernelsBuildIn) {
    auto functions =
        parse_function_list("ext4_file_read_iter\nmpage_map_and_submit_buffers\next4_sync_file\ntcp_sendmsg\n");
    label_built_in(functions, built_in_table());
    EXPECT_EQ(select_functions(functions, {{"ext4"}}).probes.size(), 3U);
}

}  // namespace
}  // namespace inquest::trace
