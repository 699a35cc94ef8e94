#include <algorithm>
#include <cstdio>

#include <fmt/format.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/command.h"

namespace inquest {
namespace {

void describe(CLI::App& app, const Command& command) {
    auto* parser = app.add_subcommand(command.name, command.summary);
    parser->footer(command.rest.empty() ? command.footer : "After --: " + command.rest + "\n" + command.footer);
    if (!command.subject.empty()) {
        parser->add_option("subject")->type_name(command.subject)->required(!command.subject_is_optional);
    }
    for (const auto& option : command.options) {
        auto* added = option.value_name.empty() ? parser->add_flag("--" + option.name)
                                                : parser->add_option("--" + option.name)->type_name(option.value_name);
        added->description(option.help);
        added->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
    }
    parser->add_flag("--verbose")->description("Say more on standard error");
}

const Command& command_named(const std::vector<Command>& commands, const std::string& name) {
    std::vector<std::string> names;
    for (const auto& command : commands) {
        if (command.name == name) {
            return command;
        }
        names.push_back(command.name);
    }
    throw bad_input("there is no command '" + name + "'", suggest(name, names));
}

}  // namespace

std::optional<Invocation> parse_arguments(const std::vector<Command>& commands, std::vector<std::string> words) {
    CLI::App app("Who fills this link? Why is storage slow, and for whom? Where in the kernel does the time go?",
                 "inquest");
    app.set_version_flag("--version", fmt::format("inquest {} ({})", version(), commit()));
    app.require_subcommand(1);
    app.footer("`inquest COMMAND --help` lists a command's options.");
    for (const auto& command : commands) {
        describe(app, command);
    }
    if (words.empty()) {
        std::fputs(app.help().c_str(), stderr);
        throw bad_input("give a command");
    }

    Invocation call{words[0].starts_with('-') ? nullptr : &command_named(commands, words[0])};
    if (const auto dashes = std::find(words.begin(), words.end(), "--");
        dashes != words.end() && call.command != nullptr && !call.command->rest.empty()) {
        call.arguments.rest.assign(dashes + 1, words.end());
        words.erase(dashes, words.end());
    }
    try {
        app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    } catch (const CLI::Success& request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        throw bad_input(error.what(),
                        "inquest " + (call.command != nullptr ? call.command->name + " " : "") + "--help");
    }

    const auto* parser = app.get_subcommands().front();
    call.command = &command_named(commands, parser->get_name());
    set_verbose(parser->count("--verbose") > 0);
    if (!call.command->subject.empty() && parser->count("subject") > 0) {
        call.arguments.subject = parser->get_option("subject")->results().front();
    }
    for (const auto& option : call.command->options) {
        if (const auto* given = parser->get_option("--" + option.name); given->count() > 0) {
            const auto& values = given->results();
            if (!option.repeats && !option.value_name.empty() &&
                std::ranges::adjacent_find(values, std::not_equal_to{}) != values.end()) {
                throw bad_input(fmt::format("--{} takes one value, but was given '{}'", option.name,
                                            printable(join(values, "' and '"))),
                                "give it once");
            }
            call.arguments.options[option.name] = option.value_name.empty() ? CLI::results_t{} : values;
        }
    }
    return call;
}

}  // namespace inquest
