#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <span>

#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"

namespace inquest {
namespace embedded {
std::string_view demo_archive();
}

namespace {

constexpr int kShortestAct = 5;
constexpr int kLongestAct = 60;

struct RequiredProgram {
    const char* program;
    const char* debian_package;
    const char* rhel_package = nullptr;  // Where it has another name.
};

constexpr auto kTrafficPrograms = std::to_array<RequiredProgram>({
    {"python3", "python3"},
    {"ip", "iproute2", "iproute"},
    {"tc", "iproute2", "iproute-tc"},
    {"nsenter", "util-linux"},
    {"find", "findutils"},
    {"rsync", "rsync"},
    {"curl", "curl"},
    {"snmpd", "snmpd", "net-snmp"},
});

// The guest has no disk image: it runs this machine's programs.
constexpr auto kStoragePrograms = std::to_array<RequiredProgram>({
    {"python3", "python3"},
#ifdef __aarch64__
    {"qemu-system-aarch64", "qemu-system-arm"},
#else
    {"qemu-system-x86_64", "qemu-system-x86"},
#endif
    {"busybox", "busybox-static"},
    {"depmod", "kmod"},
    {"xz", "xz-utils"},
    {"zstd", "zstd"},
    {"ip", "iproute2"},
    {"dmsetup", "dmsetup"},
    {"mkfs.ext4", "e2fsprogs"},
    {"mount.nfs", "nfs-common"},
    {"rpc.nfsd", "nfs-kernel-server"},
    {"fio", "fio"},
});

// Such as "12.11". Ubuntu has this file too, with a name in place of the number.
std::optional<std::string> debian_version() {
    return try_read_file("/etc/debian_version");
}

void check_demo_programs(std::span<const RequiredProgram> required) {
    const bool rhel = is_readable("/etc/redhat-release");
    std::vector<std::string> programs;
    std::vector<std::string> packages;
    for (const auto& [program, debian_package, rhel_package] : required) {
        if (!find_program(program)) {
            const char* package = rhel && rhel_package != nullptr ? rhel_package : debian_package;
            programs.emplace_back(program);
            if (packages.empty() || packages.back() != package) {
                packages.emplace_back(package);
            }
        }
    }
    if (!programs.empty()) {
        const auto advice = rhel               ? "dnf install " + join(packages, " ")
                            : debian_version() ? "apt-get install " + join(packages, " ")
                                               : "install them with this system's package manager";
        throw Error("the demo needs programs that are not installed: " + join(programs, ", "), advice);
    }
}

// The lab's users run it too, and could not reach one in root's home directory.
std::string system_python() {
    const std::string usual = "/usr/bin/python3";
    return ::access(usual.c_str(), X_OK) == 0 ? usual : find_program("python3").value_or(usual);
}

// Runs the main function of a module of demo/, and returns its exit status.
int run_demo_module(std::string_view name, const std::vector<std::string>& options) {
    // Python imports from a zip archive, and one in memory leaves no file to clean up.
    const Fd archive(::memfd_create("demo", MFD_CLOEXEC));
    const auto content = embedded::demo_archive();
    if (::write(archive.get(), content.data(), content.size()) != std::ssize(content)) {
        throw system_error("unpack the demo");
    }
    std::vector<std::string> command{
        "env",
        "INQUEST=" + own_program(),
        system_python(),
        "-I",
        "-c",
        fmt::format("import sys; sys.path.insert(0, sys.argv.pop(1)); from demo.{} import main; sys.exit(main())",
                    name),
        fmt::format("/proc/{}/fd/{}", ::getpid(), archive.get())};
    command.insert(command.end(), options.begin(), options.end());
    return run_program(command);
}

int run_demo(const Arguments& arguments) {
    if (arguments.subject == "storage") {
        if (arguments.has("seconds") || arguments.has("serve") || arguments.has("listen")) {
            throw bad_input("--seconds, --serve and --listen go only with the traffic demo");
        }
        if (const auto debian = debian_version().value_or("");
            !debian.starts_with("12.") && !debian.starts_with("13.")) {
            throw Error("the storage demo runs only on Debian 12 and 13, whose kernel and NFS server its guest uses",
                        "`inquest demo` needs neither");
        }
        check_demo_programs(kStoragePrograms);
        return run_demo_module("storage", {});
    }
    if (!arguments.subject.empty() && arguments.subject != "traffic") {
        throw bad_input(fmt::format("there is no demo '{}'", printable(arguments.subject)),
                        suggest(arguments.subject, {"traffic", "storage"}));
    }
    const auto seconds = parse_number<int>(arguments.value("seconds", "20")).value_or(0);
    if (seconds < kShortestAct || seconds > kLongestAct) {
        throw bad_input(fmt::format("--seconds must be a number from {} to {}", kShortestAct, kLongestAct));
    }
    check_demo_programs(kTrafficPrograms);
    if (::geteuid() != 0) {
        throw Error("the demo must run as root: it makes network namespaces and loads BPF programs", "use sudo");
    }
    std::vector<std::string> options{fmt::format("--seconds={}", seconds)};
    if (arguments.has("serve") || arguments.has("listen")) {
        options.push_back("--listen=" + arguments.value("listen", "127.0.0.1:0"));
    }
    return run_demo_module("traffic", options);
}

}  // namespace

Command demo_command() {
    return {.name = "demo",
            .summary = "Stage an incident in namespaces of its own, and explain it",
            .subject = "NAME",
            .subject_is_optional = true,
            .options = {{"seconds", "N", "How long the calm and the incident each last (default 20)"},
                        {"serve", "", "Serve the web page, and keep the incident going until Ctrl-C"},
                        {"listen", "ADDR:PORT", "Serve it here (default: a free port on loopback)"}},
            .footer = "Demos: traffic (the default); storage (in a virtual machine)",
            .run = run_demo};
}

}  // namespace inquest
