#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace inquest {

// A file that the user named. One that is missing, unreadable or larger than the limit is bad input.
std::string read_file(const std::string& path, std::size_t limit_bytes);

// A file that may well be gone, such as one under /proc. Reads no more than the limit.
std::optional<std::string> try_read_file(const std::string& path, std::size_t limit_bytes = 1 << 20);

// A token or password: the file's text without a BOM and the white space around it. Never empty.
std::string read_secret(const std::string& path);

void write_file(const std::string& path, std::string_view content);

// The names in a folder, sorted. Empty if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

void make_folders(const std::string& path, unsigned mode = 0755);

// Looks in PATH and the sbin folders.
std::optional<std::string> find_program(std::string_view name);

}  // namespace inquest
