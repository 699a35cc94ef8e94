#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace inquest {

// Names of rows that have no owner, or whose detail was dropped. The empty text means unknown.
constexpr std::string_view kKernel = "(kernel)";
constexpr std::string_view kUnattributed = "(unattributed)";
constexpr std::string_view kOverflow = "(overflow)";  // The kernel's table was full.
constexpr std::string_view kOther = "(other)";        // Past a stored interval's or an answer's limit of rows.
constexpr std::string_view kOthers = "(others)";      // Whatever a limited reader may not see.

// Every dataset can also be grouped and filtered by this key, which frames do not repeat in each row.
constexpr std::string_view kHostKey = "host";

struct Measure {
    enum class Merge { sum, max };

    std::string name;
    Merge merge = Merge::sum;
};

// The shape of one kind of history. Stores, roll-ups and the hub's protocol know nothing else about it.
// Stored data goes by position: add keys and measures at the end only, and never reorder or remove one.
struct Dataset {
    std::string name;
    std::vector<std::string> keys;
    std::vector<Measure> measures;
    bool has_histogram = false;

    // An interval keeps this many rows. Past it, light rows drop the keys of each step in turn.
    std::size_t max_rows = 4096;
    std::vector<std::vector<std::string>> drop_order;

    // The measures whose sum says how heavy a row is.
    std::vector<std::size_t> weight{0};

    // The key whose every value keeps some detailed rows, however light, so that no one crowds the others out.
    std::string fair_to;

    // For a store that can use them. Stored data depends on both.
    // At most two keys that filters often name. Rows are grouped by them, so that a filter skips whole blocks.
    std::vector<std::string> lead_keys;
    // The same counts by fewer keys, stored beside these for the scans that need no others.
    const Dataset* digest = nullptr;

    // Keys with many values, each of which is on few hosts. A store may list where each is, to skip the other hosts.
    std::vector<std::string> indexed_keys;

    // Whether a plain sum of its rows is right, so that analysts get a view of it.
    bool has_view = false;
};

}  // namespace inquest
