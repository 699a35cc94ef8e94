#include <cstddef>
#include <cstdint>

#include "trace/select/catalog.h"
#include "trace/select/symbols.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    auto functions = inquest::trace::parse_function_list(text);
    inquest::trace::label_built_in(functions, text);
    inquest::trace::KernelSymbols(text).name_at(size);
    return 0;
}
