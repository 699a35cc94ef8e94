// usage: fill_store DIR <FRAMES
// Writes made-up frames into a SQLite store, for tests and benchmarks. lab/data/history.py writes its input, whose
// fields are separated by tabs:
//   frame HOST START SPAN
//   record COLLECTION ID SINCE UNTIL BODY
//   cover SOURCE SINCE UNTIL
//   row DATASET KEY=TEXT... MEASURE=NUMBER... latency=NS:COUNT...
#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "product/modules.h"
#include "store/sqlite/sqlite_store.h"

namespace inquest {
namespace {

using Fields = std::vector<std::string_view>;

constexpr std::size_t kFramesAtOnce = 200;

std::int64_t number_in(std::string_view text) {
    const auto number = parse_number<std::int64_t>(text);
    if (!number) {
        throw bad_input(std::string(text) + " is not a number");
    }
    return *number;
}

void add_row(Frame& frame, const Fields& fields) {
    const auto* dataset = product().catalog().find(fields.at(1));
    if (dataset == nullptr) {
        throw bad_input("there is no dataset " + std::string(fields[1]));
    }
    Rows& rows = frame.rows(*dataset);
    std::vector<std::string> keys(dataset->keys.size());
    std::vector<std::uint64_t> values(dataset->measures.size());
    Histogram latencies;
    for (const auto field : std::span(fields).subspan(2)) {
        const auto name = field.substr(0, field.find('='));
        const auto text = field.substr(name.size() + 1);
        const auto measure = std::find_if(dataset->measures.begin(), dataset->measures.end(),
                                          [&](const Measure& each) { return each.name == name; });
        if (name == "latency") {
            const auto parts = split(text, ':');
            latencies.record(number_in(parts.at(0)), number_in(parts.at(1)));
        } else if (measure != dataset->measures.end()) {
            values[measure - dataset->measures.begin()] = number_in(text);
        } else {
            // As every source and the hub do on entry.
            keys[rows.column(name)] = printable(text);
        }
    }
    const auto row = rows.row(Fields(keys.begin(), keys.end()));
    rows.add(row, values);
    if (dataset->has_histogram) {
        rows.histogram(row).merge(latencies);
    }
}

void fill(const std::string& directory) {
    const auto store = SqliteStore::open_for_writing(directory, product().catalog());
    const auto run = random_id();
    std::string host;
    std::vector<Frame> frames;
    std::uint64_t last_number = 0;
    const auto store_frames = [&] {
        std::vector<NumberedFrame> numbered;
        for (auto& frame : std::exchange(frames, {})) {
            numbered.push_back({++last_number, std::move(frame)});
        }
        store->append({host, run}, numbered);
    };
    std::string line(1 << 16, '\0');
    while (std::fgets(line.data(), static_cast<int>(line.size()), stdin) != nullptr) {
        const auto fields = split(std::string_view(line).substr(0, line.find('\n')), '\t');
        if (fields[0] == "frame") {
            if (fields.at(1) != host || frames.size() >= kFramesAtOnce) {
                store_frames();
                host = fields[1];
            }
            frames.push_back({.start = number_in(fields.at(2)), .span = number_in(fields.at(3))});
        } else if (fields[0] == "record") {
            store->put(std::vector<Record>{{std::string(fields.at(1)),
                                            std::string(fields.at(2)),
                                            {number_in(fields.at(3)), number_in(fields.at(4))},
                                            1,
                                            std::string(fields.at(5))}});
        } else if (fields[0] == "cover") {
            frames.at(frames.size() - 1)
                .cover({std::string(fields.at(1)), {number_in(fields.at(2)), number_in(fields.at(3))}});
        } else {
            add_row(frames.at(frames.size() - 1), fields);
        }
    }
    store_frames();
    while (!store->maintain(wall_seconds(), {})) {
    }
}

}  // namespace
}  // namespace inquest

int main(int count, char** words) {
    try {
        if (count != 2) {
            throw inquest::bad_input("usage: fill_store DIR <FRAMES");
        }
        inquest::fill(words[1]);
        return 0;
    } catch (const std::exception& error) {
        inquest::log_error(error);
        return 1;
    }
}
