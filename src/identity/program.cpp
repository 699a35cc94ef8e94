#include "identity/program.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace inquest {
namespace {

// Each list holds options between spaces. may_be_interpreter() in owner.bpf.h must let each name through.
struct Interpreter {
    std::string_view names;
    std::string_view inline_code;  // There is no script.
    std::string_view names_next;   // The next word names the program.
    std::string_view with_value;   // The next word is not the script.
};

constexpr auto kInterpreters = std::to_array<Interpreter>({
    {" python pypy platform-python ", " -c ", " -m ", " -W -X --check-hash-based-pycs "},
    {" perl ", " -e -E ", "", " -I "},
    {" ruby ", " -e ", "", " -I -r -C -E "},
    {" node nodejs ", " -e -p --eval --print ", "", " -r -C --require --import --loader --env-file --title "},
    {" java ", "", " -jar -m --module ",
     " -cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports --add-reads "},
    {" julia ", " -e -E --eval --print ", "", " -t -p -J -L -C --threads --procs --sysimage --load "},
    {" php ", " -r -S -B -R -E ", " -f ", " -c -d -z -t "},
    {" lua luajit ", " -e ", "", " -l "},
    {" tclsh ", "", "", " -encoding "},
    {" sh bash dash zsh ", " -c -s ", "", " -o -O --rcfile --init-file "},
    {" R ", " -e --args ", " -f --file ", ""},
});

bool listed(std::string_view list, std::string_view word) {
    return !word.empty() && list.find(" " + std::string(word) + " ") != std::string_view::npos;
}

std::string_view base_name(std::string_view path) {
    path = path.substr(0, path.find_last_not_of('/') + 1);
    return path.substr(path.rfind('/') + 1);
}

struct Option {
    std::string name;
    std::string_view attached_value;
};

// In "-uc" or "-mhttp.server", the first letter that matters.
Option parse_option(const Interpreter& interpreter, std::string_view word) {
    const auto matters = [&](std::string_view name) {
        return listed(interpreter.inline_code, name) || listed(interpreter.names_next, name) ||
               listed(interpreter.with_value, name);
    };
    if (matters(word) || word.starts_with("--") || interpreter.names == " java ") {
        const auto equals = std::min(word.find('='), word.size());
        return {std::string(word.substr(0, equals)), word.substr(std::min(equals + 1, word.size()))};
    }
    // Perl's -M and -m take a module's name in the same word.
    for (std::size_t i = 1; i < word.size() && !(interpreter.names == " perl " && (word[i] | 0x20) == 'm'); ++i) {
        if (std::string name{'-', word[i]}; matters(name)) {
            return {std::move(name), word.substr(i + 1)};
        }
    }
    return {};
}

std::string_view script_of(const Interpreter& interpreter, std::string_view arguments) {
    auto words = split(arguments, '\0');
    words.pop_back();  // Empty, or cut short.
    for (std::size_t i = 1; i < words.size() && !words[i].empty() && words[i] != "-"; ++i) {
        if (!words[i].starts_with('-')) {
            return words[i];
        }
        const auto [name, value] = parse_option(interpreter, words[i]);
        if (listed(interpreter.inline_code, name)) {
            return {};
        }
        if (listed(interpreter.names_next, name) && !value.empty()) {
            return value;
        }
        i += listed(interpreter.with_value, name) && value.empty() ? 1 : 0;
    }
    return {};
}

// "python" for python3.13t, but node2vec is a program of its own, whose arguments are none of our business.
std::string_view without_version(std::string_view executable) {
    const auto version = std::min(executable.find_first_of("0123456789"), executable.size());
    const auto rest = std::min(executable.find_first_not_of("0123456789.", version), executable.size());
    return executable.size() - rest <= 1 ? executable.substr(0, version) : executable;
}

}  // namespace

std::string program_name(std::string_view executable, std::string_view arguments) {
    const auto name = without_version(executable);
    for (const auto& interpreter : kInterpreters) {
        if (listed(interpreter.names, name)) {
            if (const auto script = base_name(script_of(interpreter, arguments)); !script.empty()) {
                return std::string(script);
            }
        }
    }
    return std::string(executable);
}

}  // namespace inquest
