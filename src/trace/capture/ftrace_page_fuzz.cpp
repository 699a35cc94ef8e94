#include "base/error.h"
#include "trace/capture/ftrace_page.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest::trace;
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    std::vector<Event> events;
    FtracePages({11, 8, {}}, {10, 8, 20}).read(bytes, 0, events);
    try {
        RecordFormat::parse(bytes);
    } catch (const inquest::Error&) {
        return 0;
    }
    return 0;
}
