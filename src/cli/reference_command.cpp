// The manual page and the shell's completion, written from the commands themselves so that they never fall behind.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "core/query_kind.h"
#include "product/modules.h"

namespace inquest {
namespace {

constexpr std::string_view kManualStart = R"(.SH NAME
inquest \- who fills a link, why storage is slow, and where the kernel's time goes
.SH SYNOPSIS
.B inquest
.IR COMMAND " [" OPTION ...]
.SH DESCRIPTION
.B inquest
counts every packet and times every NFS request by user, program and job, and checks the sums against the switches.
.B inquest top
needs no set\-up.
An agent keeps one host's history, and a hub joins that of a fleet.
The query commands read either, and list the gaps in their answer.
Every command takes
.BR \-\-help " and " \-\-verbose .
.SH COMMANDS
)";

constexpr std::string_view kManualEnd = R"(.SH SIGNALS
On SIGHUP, an agent or hub reads its configuration again; a bad one keeps the old.
On SIGTERM or SIGINT it stores all that it has counted, and an agent hands that to its hub if it can.
.SH EXIT STATUS
0 done; 1 failed; 2 a wrong call or bad input.
.SH FILES
.TP
.I /etc/inquest/inquest.toml
The configuration.
.TP
.IR /var/lib/inquest ", " /var/lib/inquest\-hub
The history of an agent and of a hub.
.SH SEE ALSO
The pages and examples in
.IR /usr/share/doc/inquest .
)";

// Bash makes words of their own of "=" and ":", but not of ",".
constexpr std::string_view kCompletionEnd = R"(    esac
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    if ((COMP_CWORD == 1)); then
        mapfile -t COMPREPLY < <(compgen -W "$commands --help --version" -- "$word")
    elif [[ $previous == --by ]]; then
        mapfile -t COMPREPLY < <(compgen -P "${word%"${word##*,}"}" -W "$fields" -- "${word##*,}")
    elif [[ $previous == --where ]]; then
        mapfile -t COMPREPLY < <(compgen -S = -W "$fields" -- "$word")
        compopt -o nospace 2>/dev/null
    elif [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$options --verbose --help" -- "$word")
    fi
}
complete -o default -F _inquest inquest
)";

// One line of roff text, which no character of `text` can turn into a request.
std::string roff_line(std::string_view text) {
    std::string out = "\\&";
    for (const char letter : text) {
        out += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : letter == '\n' ? "\n.br\n\\&" : std::string(1, letter);
    }
    return out + '\n';
}

std::string manual_page() {
    auto page = fmt::format(".TH INQUEST 1 \"\" \"inquest {}\"\n.ad l\n.nh\n{}", version(), kManualStart);
    for (const auto& command : all_commands()) {
        const auto subject = command.subject_is_optional ? "[" + command.subject + "]" : command.subject;
        const auto rest = command.rest.empty() ? "" : " [-- " + command.rest + "]";
        page += ".SS\n" + roff_line(trim(fmt::format("inquest {} {}{}", command.name, subject, rest)));
        page += roff_line(command.summary + ".");
        for (const auto& option : command.options) {
            page += ".TP\n.B " + roff_line(trim("--" + option.name + " " + option.value_name)) + roff_line(option.help);
        }
        page += command.footer.empty() ? "" : ".PP\n" + roff_line(command.footer);
    }
    return page.append(kManualEnd);
}

std::string bash_completion() {
    std::vector<std::string> names;
    std::string cases;
    for (const auto& command : all_commands()) {
        names.push_back(command.name);
        std::vector<std::string> options;
        options.reserve(command.options.size());
        for (const auto& option : command.options) {
            options.push_back("--" + option.name);
        }
        const auto kind = std::ranges::find(product().queries, command.name, &QueryKind::name);
        cases += fmt::format("    {}) options='{}' fields='{}' ;;\n", command.name, join(options, " "),
                             kind == product().queries.end() ? "" : join(kind->fields, " "));
    }
    return fmt::format(
        "# shellcheck shell=bash\n"
        "_inquest() {{\n"
        "    local commands='{}' options='' fields=''\n"
        "    local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}\n"
        "    case ${{COMP_WORDS[1]}} in\n{}{}",
        join(names, " "), cases, kCompletionEnd);
}

int run_reference(const Arguments& arguments) {
    if (arguments.subject != "man" && arguments.subject != "bash") {
        throw bad_input(fmt::format("there is no reference '{}'", arguments.subject), "use man or bash");
    }
    print_output(arguments.subject == "man" ? manual_page() : bash_completion());
    return 0;
}

}  // namespace

Command reference_command() {
    return {.name = "reference",
            .summary = "Print the manual page, or the completion for bash",
            .subject = "man|bash",
            .footer = "The package installs both.",
            .run = run_reference};
}

}  // namespace inquest
