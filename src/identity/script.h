// Reads the command lines of interpreters.
#pragma once

#include <string_view>

namespace inquest {

std::string_view base_name(std::string_view path);

struct Script {
    enum class Kind { none, file, module, inline_code };

    Kind kind = Kind::none;
    std::string_view text;

    // All of it that may be stored.
    std::string_view name() const { return kind == Kind::inline_code ? "" : base_name(text); }
};

// "python" for python3.13 or pypy, "sh" for every shell, and so on. Empty for what is no interpreter.
std::string_view language_of(std::string_view executable);

// What an interpreter was told to run; for a wrapper such as `-m cProfile`, what that carries. `arguments` are as in
// /proc/PID/cmdline, and may be cut short. After an option that is not known, there is none.
Script script_of(std::string_view executable, std::string_view arguments);

// The main class or the jar in the JVM's property sun.java.command, where the program's arguments follow it.
std::string_view java_main(std::string_view java_command);

}  // namespace inquest
