// A hub's answer, read and then shown in each format.
#include "base/error.h"
#include "format/table/csv.h"
#include "format/table/json.h"
#include "format/table/text.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace inquest;
    Table table;
    try {
        table = table_from_json({reinterpret_cast<const char*>(data), size});
    } catch (const Error&) {
        return 0;
    }
    to_text(table);
    to_csv(table);
    to_json(table);
    return 0;
}
