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
}

TEST(ProgramName, NeverHoldsInlineCodeOrOtherArguments) {
    for (const std::string line :
         {"python3 -c secret", "python3 -uc secret", "python3 - secret", "sh -ec secret", "bash -s secret",
          "perl -ne secret", "node --eval=secret x", "ruby -e secret", "curl secret", "node2vec secret",
          "sha256sum secret", "python3-config secret", "python3"}) {
        EXPECT_EQ(program_of(line), line.substr(0, line.find(' ')));
    }
}

TEST(ProgramName, IgnoresAWordThatWasCutShort) {
    EXPECT_EQ(program_name("python3", std::string_view("python3\0/a/long/pa", 18)), "python3");
    EXPECT_EQ(program_name("python3", ""), "python3");
}

}  // namespace
}  // namespace inquest
