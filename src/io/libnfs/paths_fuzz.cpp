#include <string_view>

#include "io/libnfs/paths.h"

extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, std::size_t size) {
    const std::string_view message(reinterpret_cast<const char*>(data), size);
    inquest::HandlePaths paths;
    for (const bool is_mount : {true, false}) {
        paths.note_call(1, is_mount, message.substr(0, size / 2));
        paths.note_reply(1, message.substr(size / 2));
    }
    return 0;
}
