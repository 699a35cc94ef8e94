// Users choose their programs' names and arguments, and what is on their heaps.
#include <cstdint>
#include <cstdlib>

#include "owner/program_record.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    program_record record{};
    text.copy(record.lineage, sizeof record.lineage);
    text.substr(size / 2).copy(record.java_command, sizeof record.java_command);
    const auto name = inquest::program_name(record);
    if (name.find('\0') != std::string::npos || text.find(name) == std::string_view::npos) {
        std::abort();
    }
    return 0;
}
