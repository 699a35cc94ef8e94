// Users choose their cgroups' names and their programs' arguments.
#include <cstdint>
#include <cstdlib>

#include "identity/job.h"
#include "identity/program.h"
#include "identity/subordinate_uids.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const auto job = inquest::job_name(text, "42");
    const auto executable = text.substr(0, text.find('\0'));
    const auto program = inquest::program_name(executable, text);
    const bool job_has_a_kind = job.empty() || job.find(':') != std::string::npos;
    const bool program_is_one_word = program.find('\0') == std::string::npos && text.find(program) != text.npos;
    const bool owner_is_one_field = inquest::SubordinateUids(text).owner_of(100999).find(':') == std::string::npos;
    if (!job_has_a_kind || !program_is_one_word || !owner_is_one_field) {
        std::abort();
    }
    return 0;
}
