#include "io/nfs/names.h"

#include <sys/socket.h>

#include <gtest/gtest.h>

#include "core/dataset.h"
#include "io/capture/request_rows.h"
#include "io/remote/server_names.h"

namespace inquest {
namespace {

using namespace std::string_literals;

void announce(Subjects& subjects, __u32 number, __u32 flags, const std::string& names) {
    const nfs_name_event head{.number = number, .flags = flags};
    subjects.learn(std::string(reinterpret_cast<const char*>(&head), sizeof head) + names);
}

constexpr std::uint64_t subject(std::uint64_t party, std::uint64_t file) {
    return party << 32 | file;
}

TEST(Subjects, JoinAMountPointAndAFileOrSayThatOnlyTheExportIsKnown) {
    Subjects subjects;
    announce(subjects, 1, NFS_HAS_PATH, "vol\0mnt\0"s);
    announce(subjects, 2, NFS_HAS_PATH, "");
    announce(subjects, 3, 0, "");
    announce(subjects, 9, NFS_HAS_PATH, "a\nb\0home\0"s);
    EXPECT_EQ(subjects.find(subject(1, 9)).file, "/mnt/vol/home/a\\x0ab");
    EXPECT_EQ(subjects.find(subject(2, 9)).file, "/home/a\\x0ab");
    EXPECT_EQ(subjects.find(subject(2, 9)).mount, "/");
    EXPECT_EQ(subjects.find(subject(3, 9)).file, "(export)/home/a\\x0ab");
    EXPECT_EQ(subjects.find(subject(1, NFS_NO_FILE)).file, "");
    EXPECT_EQ(subjects.find(subject(1, 0)).file, kOverflow);
}

TEST(Subjects, KeepANumberOnlyWhileItIsUsed) {
    Subjects subjects;
    announce(subjects, 1, NFS_HAS_PATH, "stuck\0"s);
    announce(subjects, 2, NFS_HAS_PATH, "done\0"s);
    for (int tick = 0; tick < 100; ++tick) {
        EXPECT_EQ(subjects.find(subject(1, 0)).mount, "/stuck");
        subjects.finish_tick();
    }
    EXPECT_EQ(subjects.find(subject(2, 0)).mount, kOverflow);
}

TEST(ServerNames, TellServersOfOneAddressApartByPortAndByNamespace) {
    ServerNames names;
    const auto own = names.own_namespace();
    const rpc_peer far{.family = AF_INET, .port = {8, 1}, .ipv4 = {10, 0, 0, 9}};
    names.learn(std::array{rpc_row{.network_namespace = 7, .program = RPC_PROGRAM_NFS, .server = far}});
    EXPECT_EQ(names.name(far, 7), "10.0.0.9");
    names.learn(std::array{rpc_row{.network_namespace = 7, .program = RPC_PROGRAM_NFS, .server = far},
                           rpc_row{.network_namespace = own, .program = RPC_PROGRAM_NFS, .server = far}});
    EXPECT_EQ(names.name(far, own), "10.0.0.9");
    EXPECT_EQ(names.name(far, 7), "10.0.0.9%7");

    const rpc_peer tunnel{.family = AF_INET, .port = {0x4e, 0x51}, .ipv4 = {127, 0, 0, 1}};
    EXPECT_EQ(names.name(tunnel, own), "127.0.0.1:20049");
    EXPECT_EQ(names.name(tunnel, own, RPC_PROGRAM_LOCKD), "127.0.0.1");
    EXPECT_TRUE(is_local_proxy(tunnel) && !is_local_proxy(far));
}

TEST(FolderOf, IsTheDirectoryOfAFileOrTheOneThatANameIsIn) {
    EXPECT_EQ(folder_of("/mnt/a/f", "read"), "/mnt/a");
    EXPECT_EQ(folder_of("/mnt/a", "create"), "/mnt/a");
    EXPECT_EQ(folder_of("(export)/f", "read"), "(export)/");
    EXPECT_EQ(folder_of("(overflow)", "read"), "(overflow)");
}

}  // namespace
}  // namespace inquest
