#include "io/block/devices.h"

#include <unistd.h>

#include <filesystem>

#include <gtest/gtest.h>

#include "base/file.h"

namespace inquest {
namespace {

namespace fs = std::filesystem;

class Sysfs : public testing::Test {
protected:
    ~Sysfs() override { fs::remove_all(root_); }

    void put(const std::string& path, const std::string& text) const {
        fs::create_directories((root_ / path).parent_path());
        write_file(root_ / path, text + "\n");
    }

    void link(const std::string& path, const std::string& target) const {
        fs::create_directories((root_ / path).parent_path());
        fs::create_directories(root_ / target);
        fs::create_directory_symlink(root_ / target, root_ / path);
    }

    void add(const std::string& name, const std::string& number, const std::vector<std::string>& slaves = {}) const {
        link("sys/dev/block/" + number, "sys/block/" + name);
        link("sys/class/block/" + fs::path(name).filename().string(), "sys/block/" + name);
        for (const auto& slave : slaves) {
            link(fs::path("sys/block") / name / "slaves" / fs::path(slave).filename(), "sys/block/" + slave);
        }
    }

    void add_iscsi(const std::string& name, const std::string& session, const std::string& address) const {
        link("sys/block/" + name + "/device", "sys/devices/host2/session" + session + "/target/2:0:0:0");
        put("sys/class/iscsi_session/session" + session + "/targetname", "iqn.2026-01.test:a");
        put("sys/class/iscsi_connection/connection" + session + ":0/persistent_address", address);
        put("sys/class/iscsi_connection/connection" + session + ":0/persistent_port", "3260");
    }

    BlockDevice describe(const std::string& number) const {
        return BlockDevices(root_).describe(number).value_or(BlockDevice{});
    }

private:
    fs::path root_ = fs::temp_directory_path() / ("inquest-sysfs-" + std::to_string(::getpid()));
};

TEST_F(Sysfs, NamesALogicalVolumeItsWholeMountAndTheDiskBelowItsPartitions) {
    put("sys/block/sda/sda1/partition", "1");
    put("sys/block/sda/sda2/partition", "2");
    add("dm-0", "253:0", {"sda/sda1", "sda/sda2"});
    put("sys/block/dm-0/dm/name", "big--data-home");
    put("sys/block/dm-0/dm/uuid", "LVM-x");
    put("proc/1/mountinfo",
        "5 1 253:0 /part /bound rw - xfs /dev/dm-0 rw\n6 1 253:0 / /my\\040home rw shared:1 - xfs /dev/dm-0 rw");
    const auto device = describe("253:0");
    EXPECT_EQ(std::tie(device.name, device.mount, device.server),
              std::tuple("/dev/big-data/home", "/my home", "/dev/sda"));
    EXPECT_EQ(describe("9:9").name, "");
}

TEST_F(Sysfs, AnArrayIsWhatItsVolumesShareAndBtrfsIsFoundByItsSource) {
    add("md0", "9:0", {"sda", "sdb"});
    add("loop0", "7:0");
    put("sys/block/loop0/loop/backing_file", "/data/image");
    put("proc/1/mountinfo", "1 0 8:32 / / rw - ext4 /dev/sdc rw\n6 1 0:41 / /data rw - btrfs /dev/md0 rw");
    EXPECT_EQ(describe("9:0").mount, "/data");
    EXPECT_EQ(describe("7:0").server, "/dev/md0");
}

TEST_F(Sysfs, TwoPathsToOneTargetAreOneServer) {
    add_iscsi("sda", "1", "fd00::9");
    add_iscsi("sdb", "12", "10.0.0.9");
    add("dm-0", "253:0", {"sda", "sdb"});
    put("sys/block/dm-0/dm/name", "mpatha");
    const auto device = describe("253:0");
    EXPECT_EQ(std::tie(device.name, device.server),
              std::tuple("/dev/mapper/mpatha", "10.0.0.9:3260/iqn.2026-01.test:a"));
    EXPECT_EQ(device.portals.size(), 2U);
}

}  // namespace
}  // namespace inquest
