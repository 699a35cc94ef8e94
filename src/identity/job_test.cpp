#include "identity/job.h"

#include <gtest/gtest.h>

namespace inquest {
namespace {

constexpr const char* kContainerId = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

// Also below another cgroup, as seen from outside a nested system.
void expect_job(const std::string& path, const std::string& job) {
    EXPECT_EQ(job_name(path), job) << path;
    EXPECT_EQ(job_name("/lab/host" + path), job) << path;
}

TEST(JobName, OfSlurmIsFoundInBothCgroupVersions) {
    expect_job("/system.slice/slurmstepd.scope/job_42/step_0/user/task_3", "slurm:42");
    expect_job("/system.slice/node7_slurmstepd.scope/job_42/step_batch/slurm", "slurm:42");
    expect_job("/system.slice/slurmstepd.scope/job_42", "slurm:42");
    expect_job("/slurm/uid_5001/job_42/step_0", "slurm:42");
    expect_job("/slurm_node7/uid_5001/job_42/step_extern", "slurm:42");
    expect_job("/system.slice/slurmstepd.scope/system", "unit:slurmstepd.scope");
}

TEST(JobName, OfASluidIsTheNumberFromTheEnvironmentIfThereIsOne) {
    const auto* path = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0";
    EXPECT_EQ(job_name(path, "42"), "slurm:42");
    EXPECT_EQ(job_name(path), "slurm:sEKNKTV3WPV500");
    EXPECT_EQ(job_name(path, "42; rm"), "slurm:sEKNKTV3WPV500");
    EXPECT_EQ(job_name("/slurm/uid_1/job_7/step_0", "42"), "slurm:7");
}

TEST(JobName, OfSystemdIsTheInnermostUnit) {
    expect_job("/system.slice/nginx.service", "unit:nginx.service");
    expect_job("/system.slice/nginx.service/workers", "unit:nginx.service");
    expect_job("/user.slice/user-1000.slice/session-3.scope", "unit:session-3.scope");
    expect_job("/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service", "unit:sync.service");
}

TEST(JobName, OfAContainerHasTwelveDigits) {
    const std::string id = kContainerId;
    expect_job("/docker/" + id, "container:0123456789ab");
    expect_job("/system.slice/docker-" + id + ".scope", "container:0123456789ab");
    expect_job("/machine.slice/libpod-" + id + ".scope/container", "container:0123456789ab");
    expect_job("/system.slice/docker.service", "unit:docker.service");
    expect_job("/machine.slice/libpod-conmon-" + id + ".scope", "unit:libpod-conmon-" + id + ".scope");
}

TEST(JobName, OfAPodIsItsUidUnderBothCgroupDrivers) {
    const std::string id = kContainerId;
    expect_job("/kubepods/pod12ab-34cd/" + id, "pod:12ab-34cd");
    expect_job("/kubepods/burstable/pod12ab-34cd/" + id, "pod:12ab-34cd");
    expect_job("/kubepods.slice/kubepods-pod12ab_34cd.slice/crio-" + id + ".scope", "pod:12ab-34cd");
    expect_job("/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod12ab_34cd.slice/cri-containerd-" + id +
                   ".scope",
               "pod:12ab-34cd");
}

TEST(JobName, OfAVirtualMachineKeepsTheDashesOfItsName) {
    expect_job(R"(/machine.slice/machine-qemu\x2d7\x2dacme\x2d1.scope/libvirt/emulator)", "vm:acme-1");
    expect_job("/machine/qemu-7-acme-1.libvirt-qemu/vcpu0", "vm:acme-1");
}

TEST(JobName, IsEmptyForWhatOnlyLooksLikeOne) {
    for (const char* path : {"", "/", "/user.slice", "/job_42", "/podcasts", "/docker/buildkit", "/slurm/job_x"}) {
        EXPECT_EQ(job_name(path), "") << path;
    }
}

}  // namespace
}  // namespace inquest
