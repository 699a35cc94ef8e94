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
    expect_job("/system.slice/shop.service/libpod-payload-" + id, "container:0123456789ab");
    expect_job("/system.slice/docker.service", "unit:docker.service");
    expect_job("/machine.slice/libpod-conmon-" + id + ".scope", "unit:libpod-conmon-" + id + ".scope");
}

TEST(JobName, OfAPodIsItsUidUnderBothCgroupDrivers) {
    const std::string id = kContainerId;
    expect_job("/kubepods/pod12ab-34cd/" + id, "pod:12ab-34cd");
    expect_job("/system.slice/containerd.service/kubepods-pod12ab_34cd.slice:cri-containerd:" + id, "pod:12ab-34cd");
    expect_job("/kubepods/burstable/pod12ab-34cd/" + id, "pod:12ab-34cd");
    expect_job("/kubepods.slice/kubepods-pod12ab_34cd.slice/crio-" + id + ".scope", "pod:12ab-34cd");
    expect_job("/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod12ab_34cd.slice/cri-containerd-" + id +
                   ".scope",
               "pod:12ab-34cd");
}

TEST(JobName, OfALibvirtDomainHasItsIdAndKeepsTheDashesOfItsName) {
    expect_job(R"(/machine.slice/machine-qemu\x2d7\x2dacme\x2d1.scope/libvirt/emulator)", "vm:7/acme-1");
    expect_job("/machine/qemu-7-acme-1.libvirt-qemu/vcpu0", "vm:7/acme-1");
    expect_job(R"(/machine.slice/machine-qemu\x2d7.scope)", "vm:7/");
}

TEST(JobName, OfASystemContainerIsItsName) {
    expect_job("/lxc.payload.files1/system.slice/smbd.service", "container:files1");
    expect_job("/lxc.payload/files1/init.scope", "container:files1");
    expect_job(R"(/machine.slice/machine-lxc\x2d4242\x2dweb\x2d1.scope/libvirt)", "container:web-1");
    expect_job("/machine.slice/systemd-nspawn@build.service/payload/init.scope", "container:build");
    expect_job(R"(/machine.slice/machine-build\x2d2.scope/payload)", "container:build-2");
}

TEST(JobName, OfProxmoxIsTheGuestsNumber) {
    expect_job("/lxc/204/ns/system.slice/smbd.service", "container:204");
    expect_job("/qemu.slice/105.scope", "vm:105");
    expect_job("/system.slice/105.scope", "unit:105.scope");
}

TEST(JobName, OfPbsIsTheNameOfItsCgroup) {
    expect_job("/pbs_jobs.service/jobid/12345[2].head/child", "pbs:12345[2].head");
    expect_job("/pbs_jobs.service/jobs/9025.1/1", "pbs:9025.1");
    expect_job("/pbs_jobs.service/jobid", "unit:pbs_jobs.service");
}

TEST(JobName, IsTheOutermostOfTheFirstKind) {
    const std::string id = kContainerId;
    expect_job("/lxc.payload.a/system.slice/docker-" + id + ".scope", "container:a");
    expect_job("/lxc/204/ns/system.slice/slurmstepd.scope/job_42/step_0", "slurm:42");
    expect_job("/docker/" + id + "/kubepods/pod12ab-34cd", "pod:12ab-34cd");
    expect_job("/system.slice/slurmstepd.scope/job_42/step_0/libpod-" + id, "slurm:42");
}

TEST(JobName, IsEmptyForWhatOnlyLooksLikeOne) {
    for (const char* path : {"", "/", "/user.slice", "/job_42", "/podcasts", "/docker/buildkit", "/slurm/job_x"}) {
        EXPECT_EQ(job_name(path), "") << path;
    }
}

}  // namespace
}  // namespace inquest
