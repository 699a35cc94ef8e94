#include "core/block.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "core/projection.h"

namespace inquest {
namespace {

constexpr std::uint64_t kBlockFormat = 1;

std::vector<ByteReader> read_sections(ByteReader& in) {
    const auto count = in.number();
    if (count > 256) {
        throw bad_input("a block has too many columns");
    }
    std::vector<ByteReader> sections(count);
    for (auto& section : sections) {
        section = ByteReader(in.text());
    }
    return sections;
}

void put_histogram(std::string& out, const Histogram& histogram) {
    put_number(out, histogram.buckets().size());
    unsigned previous = 0;
    for (const auto& bucket : histogram.buckets()) {
        put_number(out, bucket.index - previous);
        put_number(out, bucket.count);
        previous = bucket.index;
    }
}

void read_histogram(ByteReader& in, Histogram* into) {
    unsigned index = 0;
    for (auto left = in.count(); left > 0; --left) {
        index += in.number();
        const auto count = in.number();
        if (into != nullptr) {
            into->add(index, count);
        }
    }
}

}  // namespace

std::string encode_block(const Rows& rows) {
    std::string out;
    std::string section;
    put_number(out, kBlockFormat);
    put_number(out, rows.size());

    put_number(out, rows.keys().size());
    for (std::size_t column = 0; column < rows.keys().size(); ++column) {
        section.clear();
        put_number(section, rows.text_count(column));
        for (Rows::TextId id = 0; id < rows.text_count(column); ++id) {
            put_text(section, rows.text(column, id));
        }
        for (std::size_t row = 0; rows.text_count(column) > 1 && row < rows.size(); ++row) {
            put_number(section, rows.ids(row)[column]);
        }
        put_text(out, section);
    }

    // Measures that are left out at the end read as 0.
    auto measure_count = rows.dataset().measures.size();
    const auto is_unused = [&](std::size_t measure) {
        std::size_t row = 0;
        while (row < rows.size() && rows.value(row, measure) == 0) {
            ++row;
        }
        return row == rows.size();
    };
    while (measure_count > 1 && is_unused(measure_count - 1)) {
        --measure_count;
    }
    put_number(out, measure_count);
    for (std::size_t measure = 0; measure < measure_count; ++measure) {
        section.clear();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            put_number(section, rows.value(row, measure));
        }
        put_text(out, section);
    }

    section.clear();
    for (std::size_t row = 0; rows.dataset().has_histogram && row < rows.size(); ++row) {
        put_histogram(section, rows.histogram(row));
    }
    put_text(out, section);
    return out;
}

void merge_block(Rows& target, std::string_view block, std::string_view host, std::span<const Filter> filters) {
    const Dataset& dataset = target.dataset();
    ByteReader in(block);
    if (const auto format = in.number(); format != kBlockFormat) {
        throw bad_input(fmt::format("a block has format {}, and this release reads format {}", format, kBlockFormat));
    }
    const auto row_count = in.count();
    auto keys = read_sections(in);
    auto measures = read_sections(in);
    ByteReader histograms(in.text());
    const bool has_histograms = dataset.has_histogram && histograms.left() > 0;
    measures.resize(std::min(measures.size(), dataset.measures.size()));

    Projection projection(target, dataset.keys, host, filters);
    std::vector<std::size_t> varying;
    for (const auto column : projection.needed_columns()) {
        if (column >= keys.size()) {
            projection.add_text(column, "");
            continue;
        }
        const auto text_count = keys[column].count();
        for (std::size_t id = 0; id < text_count; ++id) {
            projection.add_text(column, keys[column].text());
        }
        if (projection.rejects_all_of(column)) {
            return;
        }
        if (text_count > 1) {
            varying.push_back(column);
        }
    }

    std::array<Rows::TextId, kMaxKeys> ids{};
    std::vector<std::uint64_t> values(measures.size());
    for (std::size_t row = 0; row < row_count; ++row) {
        for (const auto column : varying) {
            ids[column] = keys[column].number();
        }
        for (std::size_t measure = 0; measure < values.size(); ++measure) {
            values[measure] = measures[measure].number();
        }
        const auto to = projection.row_for(ids);
        if (to) {
            target.add(*to, values);
        }
        if (has_histograms) {
            read_histogram(histograms, to ? &target.histogram(*to) : nullptr);
        }
    }
}

std::size_t block_row_count(std::string_view block) {
    ByteReader in(block);
    in.number();
    return in.count();
}

std::string encode_coverage(const std::vector<Coverage>& coverage) {
    std::string out;
    for (const auto& interval : coverage) {
        put_text(out, interval.source);
        put_number(out, interval.range.since);
        put_number(out, interval.range.until);
        put_text(out, interval.problem);
    }
    return out;
}

std::vector<Coverage> decode_coverage(std::string_view bytes) {
    std::vector<Coverage> coverage;
    for (ByteReader in(bytes); in.left() > 0;) {
        auto& interval = coverage.emplace_back();
        interval.source = in.text();
        interval.range.since = static_cast<Seconds>(in.number());
        interval.range.until = static_cast<Seconds>(in.number());
        interval.problem = in.text();
    }
    return coverage;
}

}  // namespace inquest
