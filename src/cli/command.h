#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace inquest {

// What the user typed for one command.
struct Arguments {
    std::map<std::string, std::vector<std::string>> options;  // By name, without dashes. A flag has no values.
    std::string subject;
    std::vector<std::string> rest;  // What follows "--".

    bool has(const std::string& name) const { return options.contains(name); }
    std::string value(const std::string& name, const std::string& fallback = {}) const {
        return has(name) ? options.at(name).back() : fallback;
    }
};

struct CommandOption {
    std::string name;
    std::string value_name;  // Empty for a flag.
    std::string help;
    bool repeats = false;
};

struct Command {
    std::string name;
    std::string summary;
    std::string subject;  // What the positional argument is called, if there is one.
    bool subject_is_optional = false;
    std::string rest;  // What the words after "--" are called, if the command takes any.
    std::vector<CommandOption> options;
    std::string footer;
    std::function<int(const Arguments&)> run;  // Returns the exit status.
};

struct Invocation {
    const Command* command;
    Arguments arguments;
};

// Nothing if the user only asked for help or the version, which has then been printed. A wrong call is bad input.
std::optional<Invocation> parse_arguments(const std::vector<Command>& commands, std::vector<std::string> words);

}  // namespace inquest
