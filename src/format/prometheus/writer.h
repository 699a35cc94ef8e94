#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace inquest {

// Writes the Prometheus text format, one family after the other.
class MetricsWriter {
public:
    using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

    // `name` is without the prefix inquest_.
    void family(std::string_view name, std::string_view type, std::string_view help);

    // Of the latest family. A histogram's samples have a suffix, such as "_sum".
    void sample(Labels labels, double value, std::string_view suffix = {});

    const std::string& text() const { return text_; }

private:
    std::string name_;
    std::string text_;
};

}  // namespace inquest
