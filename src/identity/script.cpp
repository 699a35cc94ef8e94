#include "identity/script.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/text.h"

namespace inquest {
namespace {

// Each list holds options between spaces. An option that is in none may take a value or hold inline code, so it ends
// the search. may_be_interpreter() in owner/command.bpf.h must let each interpreter's name through.
struct Interpreter {
    std::string_view names;       // The first is that of the language.
    std::string_view flags;       // The next word is not its value. A long one may still have one after '='.
    std::string_view with_value;  // In the same word, or else in the next.
    std::string_view prefixes;    // The rest of the word is the value, even if it is empty.
    std::string_view naming;      // As `with_value`, and that value names the program.
    std::string_view running;     // As `with_value`, and that value is inline code.
    bool groups_letters = true;   // "-ab" is "-a -b".
    bool is_shell = false;        // "+x" is an option too, and "-ox" takes its value from the next word.
    bool takes_script = true;     // As its first word that is no option.
};

constexpr auto kInterpreters = std::to_array<Interpreter>({
    {.names = " python pypy platform-python ",
     .flags = " -- -b -B -d -E -i -I -O -P -q -R -s -S -t -u -v -x ",
     .with_value = " -W -X --check-hash-based-pycs --jit ",
     .naming = " -m ",
     .running = " -c "},
    {.names = " perl ",
     .flags = " -- -0 -1 -2 -3 -4 -5 -6 -7 -a -c -d -f -l -n -p -s -S -t -T -U -w -W -X ",
     .with_value = " -I ",
     .prefixes = " -C -d: -F -i -m -M -x "},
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
     .running = " -c ",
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

// Python programs that run another in their own process, or in copies of it. Their `names` are those of modules.
struct Wrapper {
    Interpreter syntax;
    std::string_view scripts;     // The names under which it is installed as a command.
    std::string_view subcommand;  // Comes before its options.
};

constexpr auto kWrappers = std::to_array<Wrapper>({
    {.syntax = {.names = " cProfile profile ", .with_value = " -o -s --outfile --sort ", .naming = " -m "}},
    {.syntax = {.names = " pdb ipdb pudb ", .with_value = " -c --command ", .naming = " -m "},
     .scripts = " pdb3 ipdb3 pudb "},
    {.syntax = {.names = " trace ",
                .flags = " -c -g -l -m -R -s -t -T --count --listfuncs --missing --no-report --summary --timing --trace"
                         " --trackcalls ",
                .with_value = " -C -f --coverdir --file --ignore-dir --ignore-module ",
                .naming = " --module "}},
    {.syntax = {.names = " coverage ",
                .flags = " -a -L -p --append --branch --parallel-mode --pylib --timid ",
                .with_value = " --concurrency --context --data-file --debug --include --omit --rcfile --source ",
                .naming = " -m --module "},
     .scripts = " coverage coverage3 python3-coverage ",
     .subcommand = "run"},
    {.syntax = {.names = " debugpy ",
                .flags = " --log-to-stderr --wait-for-client ",
                .with_value = " --connect --listen --log-to ",
                .naming = " -m "},
     .scripts = " debugpy "},
    {.syntax = {.names = " memray ",
                .flags = " -f -q --aggregate --follow-fork --force --native --quiet --trace-python-allocators ",
                .with_value = " -o --output ",
                .naming = " -m "},
     .scripts = " memray ",
     .subcommand = "run"},
    {.syntax = {.names = " mpi4py mpi4py.futures mpi4py.run ", .naming = " -m "}},
    {.syntax = {.names = " torch.distributed.run torch.distributed.launch ",
                .flags = " --run-path --run_path --standalone --use-env --use_env ",
                .with_value = " -r -t --local-addr --local_addr --log-dir --log_dir --master-addr --master_addr"
                              " --master-port --master_port --max-restarts --max_restarts --monitor-interval"
                              " --monitor_interval --nnodes --node-rank --node_rank --nproc-per-node --nproc_per_node"
                              " --rdzv-backend --rdzv_backend --rdzv-conf --rdzv_conf --rdzv-endpoint --rdzv_endpoint"
                              " --rdzv-id --rdzv_id --redirects --role --start-method --start_method --tee ",
                .naming = " -m --module "},
     .scripts = " torchrun "},
});

bool listed(std::string_view list, std::string_view word) {
    return !word.empty() && word.find(' ') == std::string_view::npos &&
           list.find(" " + std::string(word) + " ") != std::string_view::npos;
}

struct Option {
    enum class Kind { unknown, flag, with_value, naming, running };

    Kind kind = Kind::unknown;
    std::optional<std::string_view> attached_value;
};

Option::Kind kind_of(const Interpreter& interpreter, std::string_view name) {
    return listed(interpreter.flags, name)        ? Option::Kind::flag
           : listed(interpreter.with_value, name) ? Option::Kind::with_value
           : listed(interpreter.naming, name)     ? Option::Kind::naming
           : listed(interpreter.running, name)    ? Option::Kind::running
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

using Words = std::span<const std::string_view>;

// `words` start after the interpreter's own name. What is left of them are the script's arguments.
Script take_script(const Interpreter& interpreter, Words& words) {
    // Perl fills the place of its arguments with spaces when a script sets its title.
    const auto take = [&] {
        const auto word = words.empty() ? "" : words.front();
        words = words.subspan(words.empty() ? 0 : 1);
        return word == "-" || trim(word).empty() ? "" : word;
    };
    const auto found = [](Script::Kind kind, std::string_view text) {
        return text.empty() ? Script{} : Script{kind, text};
    };
    for (auto word = take(); !word.empty(); word = take()) {
        if (!word.starts_with('-') && !(interpreter.is_shell && word.starts_with('+'))) {
            // Java reads more arguments from @FILE, and the main class may be among them.
            return found(Script::Kind::file, interpreter.takes_script && !word.starts_with('@') ? word : "");
        }
        const auto [kind, value] = parse_option(interpreter, word);
        if (kind == Option::Kind::unknown) {
            return {};
        }
        if (word == "--") {
            return found(Script::Kind::file, take());
        }
        if (kind == Option::Kind::naming || kind == Option::Kind::running) {
            const auto text = value ? *value : take();
            return found(kind == Option::Kind::naming ? Script::Kind::module : Script::Kind::inline_code,
                         text.starts_with('-') || text.starts_with('@') ? "" : text);
        }
        if (kind == Option::Kind::with_value && !value) {
            take();
        }
    }
    return {};
}

Script carried_by(const Script& script, Words& words) {
    const auto* wrapper = std::ranges::find_if(kWrappers, [&](const Wrapper& each) {
        return script.kind == Script::Kind::module ? listed(each.syntax.names, script.text)
                                                   : listed(each.scripts, script.name());
    });
    if (wrapper == kWrappers.end()) {
        return {};
    }
    if (!wrapper->subcommand.empty()) {
        if (words.empty() || words.front() != wrapper->subcommand) {
            return {};
        }
        words = words.subspan(1);
    }
    // A user's own program may have a wrapper's name, and its arguments are no scripts.
    const auto carried = take_script(wrapper->syntax, words);
    const bool is_program = carried.kind == Script::Kind::module || carried.text.ends_with(".py") ||
                            carried.text.substr(0, carried.text.rfind('/') + 1).ends_with("/bin/");
    return is_program ? carried : Script{};
}

// "python" for python3.13t, but node2vec is a program of its own, whose arguments are none of our business.
std::string_view without_version(std::string_view executable) {
    const auto version = std::min(executable.find_first_of("0123456789"), executable.size());
    const auto rest = std::min(executable.find_first_not_of("0123456789.", version), executable.size());
    return executable.size() - rest <= 1 ? executable.substr(0, version) : executable;
}

const Interpreter* find_interpreter(std::string_view executable) {
    const auto* found = std::ranges::find_if(
        kInterpreters, [name = without_version(executable)](const auto& each) { return listed(each.names, name); });
    return found == kInterpreters.end() ? nullptr : found;
}

}  // namespace

std::string_view base_name(std::string_view path) {
    path = path.substr(0, path.find_last_not_of('/') + 1);
    return path.substr(path.rfind('/') + 1);
}

std::string_view language_of(std::string_view executable) {
    const auto* interpreter = find_interpreter(executable);
    return interpreter == nullptr ? "" : interpreter->names.substr(1, interpreter->names.find(' ', 1) - 1);
}

Script script_of(std::string_view executable, std::string_view arguments) {
    const auto* interpreter = find_interpreter(executable);
    const auto all = split(arguments, '\0');
    if (interpreter == nullptr || all.size() < 2) {
        return {};
    }
    // The last is empty, or cut short.
    auto words = Words(all).subspan(1, all.size() - 2);
    auto script = take_script(*interpreter, words);
    while (language_of(executable) == "python") {
        const auto carried = carried_by(script, words);
        if (carried.kind == Script::Kind::none) {
            break;
        }
        script = carried;
    }
    return script;
}

std::string_view java_main(std::string_view java_command) {
    const auto words = split(java_command, ' ');
    if (words[0].starts_with("jdk.compiler/com.sun.tools.javac.launcher.")) {
        return words.size() > 1 && words[1].ends_with(".java") ? base_name(words[1]) : "";
    }
    // The first word of a path that has spaces is neither an archive nor a class.
    const bool is_archive = words[0].ends_with(".jar") || words[0].ends_with(".war");
    return is_archive || !(words[0].starts_with('/') || words[0].starts_with('.')) ? base_name(words[0]) : "";
}

}  // namespace inquest
