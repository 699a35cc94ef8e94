#include "identity/program.h"

#include <algorithm>
#include <vector>

#include <gtest/gtest.h>

#include "identity/script.h"

namespace inquest {
namespace {

// The first word is the executable. A ~ stands for a space within a word.
ExecCommand command_of(std::string line) {
    const auto executable = line.substr(0, line.find(' '));
    std::ranges::replace(line, ' ', '\0');
    std::ranges::replace(line, '~', ' ');
    return {.executable = executable, .arguments = line + '\0'};
}

// A process's own command, and then those of its ancestors.
template <class... Lines>
std::string program_of(const Lines&... lines) {
    return program_name(std::vector{command_of(lines)...});
}

TEST(ProgramName, OfAnInterpreterIsItsScriptOrModule) {
    EXPECT_EQ(program_of("python3.11 -u /opt/jobs/train.py --key secret"), "train.py");
    EXPECT_EQ(program_of("python3.13t -W ignore -X dev train.py"), "train.py");
    EXPECT_EQ(program_of("python3 -m http.server 80"), "http.server");
    EXPECT_EQ(program_of("python3 -umhttp.server"), "http.server");
    EXPECT_EQ(program_of("java -Xmx1g -Dkey=secret -jar /opt/app.jar"), "app.jar");
    EXPECT_EQ(program_of("java -cp a.jar:b.jar org.example.Main"), "org.example.Main");
    EXPECT_EQ(program_of("node --require hook.js server.js"), "server.js");
    EXPECT_EQ(program_of("perl -MTime::Piece -I lib sync.pl"), "sync.pl");
    EXPECT_EQ(program_of("bash -e -o pipefail ./backup.sh"), "backup.sh");
    EXPECT_EQ(program_of("R --no-echo --file=fit.R"), "fit.R");
    EXPECT_EQ(program_of("php8.2 -n --define db.password=secret job.php"), "job.php");
    EXPECT_EQ(program_of("php -ddb.password=secret -f job.php -- secret"), "job.php");
    EXPECT_EQ(program_of("node --max-http-header-size 16000 --max-old-space-size=4096 job.js"), "job.js");
    EXPECT_EQ(program_of("bash +x +o history -euo pipefail -- job.sh"), "job.sh");
    EXPECT_EQ(program_of("java --add-opens a/b=c -p mods --module=app/org.example.Main secret"), "org.example.Main");
    EXPECT_EQ(program_of("ruby -W0 --encoding utf-8 -rjson job.rb"), "job.rb");
    EXPECT_EQ(program_of("julia --project -t 4 -O3 fit.jl"), "fit.jl");
    EXPECT_EQ(program_of("perl -i.bak -wl012 job.pl"), "job.pl");
    EXPECT_EQ(program_of("lua5.4 -l socket job.lua"), "job.lua");
    EXPECT_EQ(program_of("tclsh8.6 -encoding utf-8 job.tcl"), "job.tcl");
}

TEST(ProgramName, NeverHoldsInlineCodeOrOtherArguments) {
    for (const std::string line :
         {"python3 -c secret", "python3 -uc secret", "python3 - secret", "sh -ec secret", "bash -s secret",
          "perl -ne secret", "node --eval=secret x", "ruby -e secret", "curl secret", "node2vec secret",
          "sha256sum secret", "python3-config secret", "python3"}) {
        EXPECT_EQ(program_of(line), line.substr(0, line.find(' ')));
    }
}

TEST(ProgramName, IsNeverAnArgumentOfAScriptThatComesFromElsewhere) {
    for (const std::string line :
         {"php -n -- --token secret", "php -- secret", "php --run=code secret", "php -S localhost:80 secret",
          "python3 -- - secret", "bash -oc pipefail secret", "bash +s secret", "java @options secret",
          "node --run=build secret", "node -pe secret", "tclsh -x secret", "tclsh -- secret", "R --no-save secret",
          "R --args -f secret", "lua -e code secret", "perl -le secret", "julia -E secret"}) {
        EXPECT_EQ(program_of(line), line.substr(0, line.find(' '))) << line;
    }
    using namespace std::string_view_literals;
    EXPECT_EQ(program_name("perl", "perl\0-i.bak -e\0secret\0"sv), "perl");
}

TEST(ProgramName, IsTheInterpreterAfterAnOptionThatIsNotKnown) {
    for (const std::string interpreter :
         {"python3", "perl", "ruby", "node", "java", "julia", "php", "lua", "tclsh", "bash", "R"}) {
        for (const char* option : {" --new", " --new=1", " -Z", " -vZ"}) {
            EXPECT_EQ(program_of(interpreter + option + " secret job"), interpreter) << option;
        }
    }
}

TEST(ProgramName, IsTheInterpreterOnceATitleHasReplacedTheArguments) {
    using namespace std::string_view_literals;
    EXPECT_EQ(program_name("perl", "worker\0      \0"sv), "perl");
    EXPECT_EQ(program_name("node", "worker\0\0\0\0"sv), "node");
}

TEST(ProgramName, OfAWrapperIsWhatItCarries) {
    EXPECT_EQ(program_of("python3 -m cProfile -s time -o out.py train.py secret"), "train.py");
    EXPECT_EQ(program_of("python3 -m coverage run --source=. -m pytest secret"), "pytest");
    EXPECT_EQ(program_of("python3 -m cProfile /opt/env/bin/snakemake secret"), "snakemake");
    EXPECT_EQ(program_of("python3 /env/bin/torchrun --nproc_per_node 8 --nnodes=2 --standalone train.py"), "train.py");
    EXPECT_EQ(program_of("python3 -m torch.distributed.run -m cProfile train.py"), "train.py");
    EXPECT_EQ(program_of("python3 -m mpi4py solve.py"), "solve.py");
}

TEST(ProgramName, IsTheWrapperIfItIsNotClearWhatThatCarries) {
    EXPECT_EQ(program_of("python3 -m coverage report secret.py"), "coverage");
    EXPECT_EQ(program_of("python3 -m pdb secret"), "pdb");
    EXPECT_EQ(program_of("python3 -m pdb -p 4242 secret.py"), "pdb");
    EXPECT_EQ(program_of("python3 -m cProfile -m -o secret train"), "cProfile");
    EXPECT_EQ(program_of("python3 ./profile secret.py"), "profile");
    EXPECT_EQ(program_of("python3 torchrun --new secret.py train.py"), "torchrun");
    EXPECT_EQ(program_of("perl torchrun secret.py"), "torchrun");
}

TEST(ProgramName, OfAWorkerIsItsParents) {
    const char* spawned = "python3 -c from~multiprocessing.spawn~import~spawn_main --multiprocessing-fork";
    EXPECT_EQ(program_of(spawned, spawned, "python3 train.py", "bash job.sh"), "train.py");
    EXPECT_EQ(program_of("python3 -c import~sys;~from~multiprocessing.forkserver~import", "python3 -m app"), "app");
    EXPECT_EQ(program_of("julia --bind-to 127.0.0.1 --worker", "julia -p 4 fit.jl"), "fit.jl");
    EXPECT_EQ(program_of(spawned), "python3");
    EXPECT_EQ(program_of(spawned, "bash job.sh"), "python3");
    EXPECT_EQ(program_of(spawned, "python3 -c secret", "python3 scheduler.py"), "python3");
    EXPECT_EQ(program_of("python3 -c secret", "python3 scheduler.py"), "python3");
}

TEST(ProgramName, OfAScriptThatNodeSupervisesIsItsOwn) {
    auto forked = command_of("node app.js");
    forked.has_node_channel = true;
    EXPECT_EQ(program_name(std::vector{forked, command_of("node main.js")}), "main.js");
    EXPECT_EQ(program_name(std::vector{forked, command_of("node /usr/bin/nodemon app.js")}), "app.js");
}

TEST(ProgramName, OfSshIsTheToolThatStartedIt) {
    EXPECT_EQ(program_of("ssh", "sshpass", "rsync"), "rsync");
    EXPECT_EQ(program_of("ssh", "bash wrapper.sh", "env", "git"), "git");
    EXPECT_EQ(program_of("ssh", "bash", "dash -c bash", "sftp"), "ssh");
    EXPECT_EQ(program_of("ssh", "python3 deploy.py", "git"), "ssh");
}

TEST(JavaMain, IsTheFirstWordOfTheJvmsCommand) {
    EXPECT_EQ(java_main("org.example.Main secret"), "org.example.Main");
    EXPECT_EQ(java_main("app/org.example.Main"), "org.example.Main");
    EXPECT_EQ(java_main("/opt/app.jar secret.jar"), "app.jar");
    EXPECT_EQ(java_main("jdk.compiler/com.sun.tools.javac.launcher.Main src/Job.java secret"), "Job.java");
    EXPECT_EQ(java_main("/opt/my apps/app.jar"), "");
    EXPECT_EQ(java_main(""), "");
}

TEST(ProgramName, IgnoresAWordThatWasCutShort) {
    EXPECT_EQ(program_name("python3", std::string_view("python3\0/a/long/pa", 18)), "python3");
    EXPECT_EQ(program_name("python3", ""), "python3");
}

}  // namespace
}  // namespace inquest
