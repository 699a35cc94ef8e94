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

// Whether this process may open the file.
bool is_readable(const std::string& path);

// As `read_file`, and a file that other users can read or write is bad input too.
std::string read_private_file(const std::string& path, std::size_t limit_bytes);

// A token or password: a private file's text without a BOM and the white space around it. Never empty.
std::string read_secret(const std::string& path);

// `path` is for the message.
void write_all(int descriptor, std::string_view content, const std::string& path);

// What a command writes for its user goes through base/output.h instead.
void write_file(const std::string& path, std::string_view content);

// The names in a directory, sorted. Empty if it cannot be read.
std::vector<std::string> list_directory(const std::string& path);

void make_directories(const std::string& path, unsigned mode = 0755);

// Looks in PATH and the sbin directories.
std::optional<std::string> find_program(std::string_view name);

}  // namespace inquest
