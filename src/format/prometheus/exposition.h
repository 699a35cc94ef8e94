// What a metrics endpoint serves, in the Prometheus text format (0.0.4) and in OpenMetrics (1.0).
#pragma once

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace inquest {

// Sorted by name, with the escapes undone.
using Labels = std::vector<std::pair<std::string, std::string>>;

struct Sample {
    std::string name;
    Labels labels;
    long double value = 0;  // Holds every 64-bit counter exactly, which a double does not.
    std::optional<double> unix_seconds;
    std::size_t line = 0;
    bool superseded = false;  // By a later sample of its series.

    // Empty if the sample has no such label: the formats make no difference between the two.
    std::string_view label(std::string_view wanted) const;

    // The labels that are not empty, as a text that no other set of labels has.
    std::string series() const;
};

struct Family {
    std::string name;
    std::string type = "unknown";
    std::list<Sample> samples;

    // Why its samples cannot be believed, with the line. One family's fault does not spoil the other families.
    std::string problem;
};

enum class ExpositionFormat { text, open_metrics };

struct Exposition {
    std::vector<Family> families;

    // The latest sample of each series of this name, or else of the counter of this name. Throws the problem of a
    // family that holds one.
    std::vector<const Sample*> latest(std::string_view name) const;

    // Whether a family has the name, with samples or without.
    bool knows(std::string_view name) const;
    std::vector<std::string> sample_names() const;
};

// A line that breaks the format's grammar is bad input, since nothing after it can be trusted.
Exposition parse_exposition(std::string_view text, ExpositionFormat format);

// Chooses the format by the answer's Content-Type and, for OpenMetrics served as plain text, by its last line.
Exposition parse_exposition(std::string_view text, std::string_view content_type);

}  // namespace inquest
