#include "owner/program_record.h"

#include <cstring>
#include <vector>

#include "base/text.h"
#include "identity/program.h"
#include "identity/script.h"

namespace inquest {
namespace {

std::vector<ExecCommand> lineage_of(const program_record& record) {
    std::vector<ExecCommand> lineage;
    std::string_view rest(record.lineage, sizeof record.lineage);
    command_header header{};
    while (rest.size() > sizeof header) {
        std::memcpy(&header, rest.data(), sizeof header);
        if (header.bytes <= sizeof header) {
            break;
        }
        // The last command may be cut short.
        const auto text = rest.substr(sizeof header, header.bytes - sizeof header);
        const auto name_bytes = text.find('\0');
        if (name_bytes == std::string_view::npos) {
            break;
        }
        const auto words = text.substr(name_bytes + 1);
        const bool is_named = (header.flags & COMMAND_IS_NAMED) != 0;
        lineage.push_back({.executable = std::string(text.substr(0, name_bytes)),
                           .arguments = std::string(is_named ? "" : words),
                           .program = std::string(is_named && words.ends_with('\0') ? split(words, '\0')[0] : ""),
                           .has_node_channel = (header.flags & COMMAND_HAS_NODE_CHANNEL) != 0,
                           .is_forked = (header.flags & COMMAND_IS_FORKED) != 0});
        rest.remove_prefix(sizeof header + text.size());
    }
    return lineage;
}

}  // namespace

std::string program_name(const program_record& record) {
    const auto name = program_name(lineage_of(record));
    const auto command = field_text(record.java_command);
    const bool is_cut = command.size() + 1 >= sizeof record.java_command;
    const auto main = java_main(is_cut ? command.substr(0, command.rfind(' ') + 1) : command);
    return name == "java" && !main.empty() ? std::string(main) : name;
}

process_record record_of(const RunningProgram& running) {
    const auto text = running.executable.substr(0, PROGRAM_NAME_BYTES - 1) + '\0' +
                      running.program.substr(0, PROGRAM_NAME_BYTES - 1) + '\0';
    const command_header header{.bytes = static_cast<__u16>(sizeof header + text.size()), .flags = COMMAND_IS_NAMED};
    process_record record{.start_ticks = running.start_ticks};
    std::memcpy(record.program.lineage, &header, sizeof header);
    text.copy(record.program.lineage + sizeof header, text.size());
    return record;
}

}  // namespace inquest
