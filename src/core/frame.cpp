#include "core/frame.h"

#include <algorithm>

#include "core/health_data.h"

namespace inquest {

Rows& Frame::rows(const Dataset& dataset) {
    for (auto& rows : data) {
        if (&rows.dataset() == &dataset) {
            return rows;
        }
    }
    return data.emplace_back(dataset);
}

const Rows* Frame::find(const Dataset& dataset) const {
    const auto found =
        std::find_if(data.begin(), data.end(), [&](const Rows& rows) { return &rows.dataset() == &dataset; });
    return found == data.end() ? nullptr : &*found;
}

std::size_t Frame::row_count() const {
    std::size_t count = 0;
    for (const auto& rows : data) {
        count += rows.size();
    }
    return count;
}

void Frame::count_loss(std::string_view source, std::string_view what, std::uint64_t count) {
    if (count > 0) {
        rows(losses::dataset()).add({source, what}, {count});
    }
}

void Frame::cover(const Coverage& more) {
    for (auto& known : coverage) {
        const bool touches = known.range.since <= more.range.until && more.range.since <= known.range.until;
        if (touches && known.source == more.source && known.problem == more.problem) {
            known.range = {std::min(known.range.since, more.range.since),
                           std::max(known.range.until, more.range.until)};
            return;
        }
    }
    coverage.push_back(more);
}

void Frame::merge(const Frame& other) {
    for (const auto& more : other.data) {
        rows(more.dataset()).merge(more);
    }
    for (const auto& more : other.coverage) {
        cover(more);
    }
}

void Frame::cap() {
    for (auto& rows : data) {
        const auto limit = rows.dataset().max_rows;
        rows = capped(std::move(rows), limit);
    }
}

Frame& Tick::frame_at(Seconds start) {
    Frame& found = frames[start];
    found.start = start;
    return found;
}

void Tick::cover(std::string_view source, std::string_view problem) {
    frame().cover({.source = std::string(source), .range = range, .problem = std::string(problem)});
}

}  // namespace inquest
