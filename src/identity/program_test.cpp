#include "identity/program.h"

#include <algorithm>

#include <gtest/gtest.h>

namespace inquest {
namespace {

// The first word is the executable.
std::string program_of(std::string line) {
    const auto executable = line.substr(0, line.find(' '));
    std::ranges::replace(line, ' ', '\0');
    return program_name(executable, line + '\0');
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

TEST(ProgramName, IgnoresAWordThatWasCutShort) {
    EXPECT_EQ(program_name("python3", std::string_view("python3\0/a/long/pa", 18)), "python3");
    EXPECT_EQ(program_name("python3", ""), "python3");
}

}  // namespace
}  // namespace inquest
