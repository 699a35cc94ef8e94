#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace inquest::trace {

// A function or tracepoint that the running kernel can trace.
struct Probe {
    std::string name;
    std::string module;         // empty when built in
    std::string subsystem;      // empty when it is in none that we know
    std::uint64_t address = 0;  // zero where the kernel does not tell
    std::uint32_t number = 0;   // its line in ftrace's list, which ftrace takes in place of a name
};

// Reads available_filter_functions, or available_filter_functions_addrs. Modules' functions come labelled.
std::vector<Probe> parse_function_list(std::string_view text);

// Labels built-in functions, which must be in the kernel's order, from a table like subsystems.txt.
// The linker keeps each directory's code together, so a name that the table lacks belongs where its neighbours do.
void label_built_in(std::vector<Probe>& functions, std::string_view table);

std::string_view built_in_table();

// For single names, which have no neighbours to go by.
class SubsystemTable {
public:
    SubsystemTable();
    // Empty if it is in none that we know.
    std::string subsystem_of(std::string_view function, std::string_view module) const;

private:
    std::unordered_map<std::string_view, std::string_view> homes_;
};

// nfsv4 is part of nfs.
std::string subsystem_of_module(std::string_view module);

// Tracepoints have no neighbours to go by, but their names are regular.
std::string subsystem_of_tracepoint(std::string_view name);

}  // namespace inquest::trace
