// Files that a command writes for the person who ran it. Others cannot read them, and under sudo they are the caller's.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace inquest {

// Replaces the file or symbolic link at `path` in one step. A device, or a pipe of the caller's, is written to.
void write_output(const std::string& path, std::string_view content);

// The same for a library that needs a path: `fill` gets that of an empty file. `path` must not be a device or a pipe.
void write_output_through(const std::string& path, const std::function<void(const std::string&)>& fill);

// Makes the directories that are missing. One that exists keeps its owner and mode: it may be /tmp.
void make_output_directory(const std::string& path);

}  // namespace inquest
