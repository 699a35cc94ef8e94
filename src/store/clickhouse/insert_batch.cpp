#include "store/clickhouse/insert_batch.h"

#include <algorithm>
#include <array>

#include "store/clickhouse/schema.h"

namespace inquest::clickhouse {

InsertBatch::InsertBatch(const Catalog& catalog)
    : columns_(block_columns(catalog)), first_value_(block::first_value(catalog)) {}

void InsertBatch::add(const Origin& origin, const NumberedFrame& numbered) {
    for (const auto& rows : numbered.frame.data) {
        add_blocks(origin, numbered, rows);
        if (const Dataset* shape = rows.dataset().digest) {
            Rows digest(*shape);
            digest.merge(rows);
            add_blocks(origin, numbered, digest);
        }
    }
}

void InsertBatch::add_blocks(const Origin& origin, const NumberedFrame& numbered, const Rows& rows) {
    const Frame& frame = numbered.frame;
    std::vector<std::size_t> leads;
    for (const auto& key : rows.dataset().lead_keys) {
        leads.push_back(rows.column(key));
    }
    std::map<std::array<Rows::TextId, block::kLeads>, std::vector<std::size_t>> groups;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        std::array<Rows::TextId, block::kLeads> ids{};
        std::ranges::transform(leads, ids.begin(), [&](std::size_t column) { return rows.ids(row)[column]; });
        groups[ids].push_back(row);
    }
    for (const auto& [ids, chosen] : groups) {
        columns_[block::unit].add(frame.span < kMinute ? 1 : frame.span);
        columns_[block::dataset].add(rows.dataset().name);
        for (std::size_t lead = 0; lead < block::kLeads; ++lead) {
            columns_[block::lead_0 + lead].add(lead < leads.size() ? rows.text(leads[lead], ids[lead]) : "");
        }
        columns_[block::start].add(frame.start);
        columns_[block::host].add(origin.host);
        columns_[block::origin].add(origin.run);
        columns_[block::number].add(numbered.number);
        columns_[block::size].add(chosen.size());
        add_arrays(rows, leads, chosen);
        starts_.push_back(frame.start);
    }
}

void InsertBatch::add_arrays(const Rows& rows, const std::vector<std::size_t>& leads,
                             const std::vector<std::size_t>& chosen) {
    const auto add_unless_blank = [&](Column& column, const auto& of_row) {
        if (std::ranges::any_of(chosen, [&](std::size_t row) { return of_row(row) != decltype(of_row(row)){}; })) {
            for (const auto row : chosen) {
                column.add(of_row(row));
            }
        }
    };
    for (std::size_t key = 0; key < rows.keys().size(); ++key) {
        if (std::ranges::count(leads, key) == 0) {
            add_unless_blank(columns_[block::first_key + key], [&](std::size_t row) { return rows.key(row, key); });
        }
    }
    for (std::size_t measure = 0; measure < rows.dataset().measures.size(); ++measure) {
        add_unless_blank(columns_[first_value_ + measure], [&](std::size_t row) { return rows.value(row, measure); });
    }
    for (auto& column : std::span(columns_).subspan(block::first_key)) {
        column.end_array();
    }

    Column& buckets = columns_[block::buckets];
    Column& counts = columns_[block::counts];
    if (rows.dataset().has_histogram) {
        for (const auto row : chosen) {
            for (const auto& bucket : rows.histogram(row).buckets()) {
                buckets.add(bucket.index);
                counts.add(bucket.count);
            }
            buckets.end_array();
            counts.end_array();
        }
    }
    buckets.end_outer_array();
    counts.end_outer_array();
}

std::size_t InsertBatch::bytes() const {
    std::size_t sum = 0;
    for (const auto& column : columns_) {
        sum += column.bytes();
    }
    return sum;
}

Seconds InsertBatch::stamp(TimeRange windows) {
    Column& column = columns_[block::era];
    column = Column(column.name(), column.type());
    Seconds earliest = kAllTime.until;
    for (const Seconds start : starts_) {
        const Seconds window = round_down(std::clamp(start, windows.since, windows.until - 1), kMinute);
        column.add(window);
        earliest = std::min(earliest, window);
    }
    return earliest;
}

}  // namespace inquest::clickhouse
