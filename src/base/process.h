#pragma once

#include <string>
#include <vector>

namespace inquest {

// Runs a program to its end and returns its exit status, or 128 plus the signal that ended it.
// SIGINT, SIGTERM and SIGHUP are passed on to it meanwhile, so that it can clean up.
int run_program(const std::vector<std::string>& arguments);

// The path of this binary.
std::string own_program();

}  // namespace inquest
