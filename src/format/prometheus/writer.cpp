#include "format/prometheus/writer.h"

#include <utility>

#include <fmt/core.h>

#include "base/text.h"

namespace inquest {

void MetricsWriter::family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("inquest_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
}

void MetricsWriter::sample(const Labels& labels, double value, std::string_view suffix) {
    text_.append(name_).append(suffix);
    char separator = '{';
    for (const auto& [name, text] : labels) {
        text_.append(1, std::exchange(separator, ',')).append(name).append("=\"");
        // printable() leaves no line break to escape.
        for (const char letter : printable(text)) {
            text_.append(letter == '"' || letter == '\\' ? "\\" : "").append(1, letter);
        }
        text_ += '"';
    }
    text_ += fmt::format("{} {}\n", labels.empty() ? "" : "}", value);
}

}  // namespace inquest
