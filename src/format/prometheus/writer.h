#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace inquest {

// Writes the Prometheus text format, one family after the other.
class MetricsWriter {
public:
    using Labels = std::vector<std::pair<std::string_view, std::string_view>>;

    // `name` is without the prefix inquest_.
    void family(std::string_view name, std::string_view type, std::string_view help);

    // Of the latest family. A histogram's samples have a suffix, such as "_sum".
    void sample(const Labels& labels, double value, std::string_view suffix = {});

    const std::string& text() const { return text_; }

private:
    std::string name_;
    std::string text_;
};

}  // namespace inquest
