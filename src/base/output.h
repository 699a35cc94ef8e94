// Files that a command writes for the person who ran it. Others cannot read them, and under sudo they are the caller's.
#pragma once

#include <string>
#include <string_view>

namespace inquest {

// Replaces the file or symbolic link at `path` in one step. A device, or a pipe of the caller's, is written to.
void write_output(const std::string& path, std::string_view content);

// Makes the directories that are missing. One that exists keeps its owner and mode: it may be /tmp.
void make_output_directory(const std::string& path);

}  // namespace inquest
