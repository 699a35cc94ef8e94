#include "identity/program.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"

namespace inquest {
namespace {

// Each list holds options between spaces. An option that is in none may take a value or hold inline code, so it ends
// the search. may_be_interpreter() in owner.bpf.h must let each name through.
struct Interpreter {
    std::string_view names;
    std::string_view flags;       // The next word is not its value. A long one may still have one after '='.
    std::string_view with_value;  // In the same word, or else in the next.
    std::string_view prefixes;    // The rest of the word is the value, even if it is empty.
    std::string_view naming;      // As `with_value`, and that value names the program.
    bool groups_letters = true;   // "-ab" is "-a -b".
    bool is_shell = false;        // "+x" is an option too, and "-ox" takes its value from the next word.
    bool takes_script = true;     // As its first word that is no option.
};

constexpr auto kInterpreters = std::to_array<Interpreter>({
    {.names = " python pypy platform-python ",
     .flags = " -- -b -B -d -E -i -I -O -P -q -R -s -S -t -u -v -x ",
     .with_value = " -W -X --check-hash-based-pycs --jit ",
     .naming = " -m "},
    {.names = " perl ",
     .flags = " -- -0 -1 -2 -3 -4 -5 -6 -7 -a -c -d -f -l -n -p -s -S -t -T -U -w -W -X ",
     .with_value = " -I ",
     .prefixes = " -C -F -i -m -M -x "},
    {.names = " ruby ",
     .flags = " -- -0 -1 -2 -a -d -l -n -p -s -S -U -v -w -W --disable-gems --jit --verbose --yjit ",
     .with_value = " -C -E -I -r --disable --enable --encoding --external-encoding --internal-encoding ",
     .prefixes = " -F -i -W: -x "},
    {.names = " node nodejs ",
     .flags = " -- --abort-on-uncaught-exception --enable-source-maps --experimental-modules"
              " --experimental-strip-types --experimental-vm-modules --expose-gc --expose_gc --harmony --inspect"
              " --inspect-brk --no-deprecation"
              " --no-warnings --openssl-legacy-provider --preserve-symlinks --trace-deprecation"
              " --trace-uncaught --trace-warnings --use-openssl-ca --watch ",
     .with_value = " -C -r --conditions --disable-warning --dns-result-order --env-file --experimental-loader --import"
                   " --inspect-port --loader --max-http-header-size --require --title --unhandled-rejections ",
     .prefixes = " --max-old-space-size= --max_old_space_size= --max-semi-space-size= --stack-size= ",
     .groups_letters = false},
    {.names = " java ",
     .flags = " -client -d64 -da -dsa -ea -enableassertions -esa -jar -noverify -server -showversion -verbose"
              " --enable-preview --illegal-access ",
     .with_value = " -classpath -cp -p --add-exports --add-modules --add-opens --add-reads --class-path"
                   " --enable-native-access --limit-modules --module-path --patch-module --source"
                   " --upgrade-module-path ",
     .prefixes = " -D -X -agentlib: -agentpath: -da: -ea: -javaagent: -splash: -verbose: ",
     .naming = " -m --module ",
     .groups_letters = false},
    {.names = " julia ",
     .flags = " -- -g0 -g1 -g2 -i -O0 -O1 -O2 -O3 -q --project --quiet ",
     .with_value = " -C -J -L -p -t --banner --check-bounds --color --compile --compiled-modules --cpu-target --depwarn"
                   " --gcthreads --heap-size-hint --history-file --load --machine-file --procs --startup-file"
                   " --sysimage --threads ",
     .prefixes = " --optimize= "},
    // After "--", PHP reads its script from standard input.
    {.names = " php ",
     .flags = " -C -e -H -n -q --no-chdir --no-header --no-php-ini ",
     .with_value = " -c -d -z --define --php-ini --zend-extension ",
     .naming = " -f -F --file --process-file "},
    {.names = " lua luajit ", .flags = " -- -E -i -v -W ", .with_value = " -j -l ", .prefixes = " -O "},
    {.names = " tclsh ", .with_value = " -encoding ", .groups_letters = false},
    {.names = " sh bash dash zsh ",
     .flags = " -- -a -B -C -e -E -f -h -H -i -l -m -n -p -P -r -T -u -v -x --login --noediting --noprofile --norc"
              " --posix --restricted --verbose ",
     .with_value = " -o -O --init-file --rcfile ",
     .is_shell = true},
    {.names = " R ",
     .flags = " -q -s --interactive --max-ppsize --no-echo --no-environ --no-init-file --no-readline --no-restore"
              " --no-restore-data --no-save --no-site-file --quiet --restore --save --silent --slave --vanilla"
              " --verbose ",
     .with_value = " --encoding ",
     .naming = " -f --file ",
     .groups_letters = false,
     .takes_script = false},
});

bool listed(std::string_view list, std::string_view word) {
    return !word.empty() && word.find(' ') == std::string_view::npos &&
           list.find(" " + std::string(word) + " ") != std::string_view::npos;
}

std::string_view base_name(std::string_view path) {
    path = path.substr(0, path.find_last_not_of('/') + 1);
    return path.substr(path.rfind('/') + 1);
}

struct Option {
    enum class Kind { unknown, flag, with_value, naming };

    Kind kind = Kind::unknown;
    std::optional<std::string_view> attached_value;
};

Option::Kind kind_of(const Interpreter& interpreter, std::string_view name) {
    return listed(interpreter.flags, name)        ? Option::Kind::flag
           : listed(interpreter.with_value, name) ? Option::Kind::with_value
           : listed(interpreter.naming, name)     ? Option::Kind::naming
                                                  : Option::Kind::unknown;
}

bool has_listed_prefix(const Interpreter& interpreter, std::string_view word) {
    return std::ranges::any_of(split(interpreter.prefixes, ' '),
                               [&](std::string_view prefix) { return !prefix.empty() && word.starts_with(prefix); });
}

// "-uW" or "-umhttp.server".
Option parse_letters(const Interpreter& interpreter, std::string_view letters) {
    // Perl finds further options after a space.
    if (letters.find_first_of(" \t") != std::string_view::npos) {
        return {};
    }
    for (; !letters.empty(); letters.remove_prefix(1)) {
        if (has_listed_prefix(interpreter, "-" + std::string(letters))) {
            break;
        }
        const auto kind =
            letters[0] == '-' ? Option::Kind::unknown : kind_of(interpreter, std::string{'-', letters[0]});
        if (kind == Option::Kind::flag) {
            continue;
        }
        if (letters.size() == 1) {
            return {kind};
        }
        return interpreter.is_shell ? Option{} : Option{kind, letters.substr(1)};
    }
    return {Option::Kind::flag};
}

Option parse_option(const Interpreter& interpreter, std::string_view word) {
    if (const auto kind = kind_of(interpreter, word); kind != Option::Kind::unknown) {
        return {kind};
    }
    if (interpreter.groups_letters && !word.starts_with("--")) {
        return parse_letters(interpreter, word.substr(1));
    }
    if (has_listed_prefix(interpreter, word)) {
        return {Option::Kind::flag};
    }
    const auto equals = word.find('=');
    return equals == std::string_view::npos
               ? Option{}
               : Option{kind_of(interpreter, word.substr(0, equals)), word.substr(equals + 1)};
}

std::string_view script_of(const Interpreter& interpreter, std::string_view arguments) {
    auto words = split(arguments, '\0');
    words.pop_back();  // Empty, or cut short.
    // Perl fills the place of its arguments with spaces when a script sets its title.
    const auto word_at = [&](std::size_t i) {
        return i < words.size() && words[i] != "-" && !trim(words[i]).empty() ? words[i] : "";
    };
    for (std::size_t i = 1; !word_at(i).empty(); ++i) {
        const auto word = words[i];
        if (!word.starts_with('-') && !(interpreter.is_shell && word.starts_with('+'))) {
            // Java reads more arguments from @FILE, and the main class may be among them.
            return interpreter.takes_script && !word.starts_with('@') ? word : "";
        }
        const auto [kind, value] = parse_option(interpreter, word);
        if (kind == Option::Kind::unknown) {
            return {};
        }
        if (kind == Option::Kind::naming || word == "--") {
            return value.value_or(word_at(i + 1));
        }
        i += kind == Option::Kind::with_value && !value ? 1 : 0;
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
