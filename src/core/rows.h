#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dataset.h"
#include "core/hash_index.h"
#include "core/histogram.h"

namespace inquest {

// Keeps rows whose `key` is one of `values`, or begins with one of `prefixes`.
struct Filter {
    std::string key;
    std::vector<std::string> values;
    std::vector<std::string> prefixes;

    bool accepts(std::string_view text) const;
    bool accepts_nothing() const { return values.empty() && prefixes.empty(); }

    // Lets it accept all that the glob matches. Returns false if that would be every text.
    bool add_glob(std::string_view glob);

    auto operator<=>(const Filter&) const = default;
};

// Measures summed by key. Each key column keeps its distinct texts once, and rows hold their ids.
// A view of a key stays valid until the next text is added.
class Rows {
public:
    using TextId = std::uint32_t;

    // With all the dataset's keys.
    explicit Rows(const Dataset& dataset) : Rows(dataset, dataset.keys) {}

    // With other keys: some of the dataset's, the host, or ones that a query derives.
    Rows(const Dataset& dataset, std::vector<std::string> keys);

    const Dataset& dataset() const { return *dataset_; }
    const std::vector<std::string>& keys() const { return keys_; }
    bool has_key(std::string_view key) const;
    std::size_t column(std::string_view key) const;
    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }

    std::string_view key(std::size_t row, std::size_t column) const { return text(column, ids(row)[column]); }
    std::string_view key(std::size_t row, std::string_view name) const { return key(row, column(name)); }
    std::uint64_t value(std::size_t row, std::size_t measure) const { return values(row)[measure]; }
    std::span<const std::uint64_t> values(std::size_t row) const { return {&values_[row * width_], width_}; }
    std::span<std::uint64_t> values(std::size_t row) { return {&values_[row * width_], width_}; }
    const Histogram& histogram(std::size_t row) const { return histograms_[row]; }
    Histogram& histogram(std::size_t row) { return histograms_[row]; }
    std::uint64_t weight(std::size_t row) const;
    std::uint64_t total(std::size_t measure) const;

    // Finds or makes the row with these keys.
    std::size_t row(std::span<const std::string_view> texts);
    std::size_t row(std::initializer_list<std::string_view> texts) {
        return row(std::span(texts.begin(), texts.end()));
    }

    // Sums or maximises, as each measure says. Measures left out at the end stay as they are, and such keys are
    // unknown.
    void add(std::size_t row, std::span<const std::uint64_t> more);
    std::size_t add(std::initializer_list<std::string_view> texts, std::initializer_list<std::uint64_t> more);

    // Adds the measures and the histogram of a row of `other`.
    void add(std::size_t row, const Rows& other, std::size_t other_row);

    // Adds the rows of `other` that pass the filters, matching keys by name. `host` stands in if it has no such key.
    void merge(const Rows& other, std::string_view host = {}, std::span<const Filter> filters = {});

    // Adds some rows of `other`, which has all the keys of these.
    void merge_rows(const Rows& other, std::span<const std::uint32_t> rows);

    // The same through ids, for callers that meet one text many times.
    TextId intern(std::size_t column, std::string_view text);
    std::size_t row_of_ids(std::span<const TextId> ids);
    std::span<const TextId> ids(std::size_t row) const { return {ids_.data() + row * keys_.size(), keys_.size()}; }
    std::size_t text_count(std::size_t column) const { return texts_[column].ends.size(); }
    std::string_view text(std::size_t column, TextId id) const;

private:
    struct Texts {
        std::string letters;
        std::vector<std::uint32_t> ends;
        HashIndex index;
    };

    const Dataset* dataset_;
    std::vector<std::string> keys_;
    std::size_t width_;
    std::size_t size_ = 0;
    std::vector<Texts> texts_;
    CountedVector<TextId> ids_;
    CountedVector<std::uint64_t> values_;
    CountedVector<Histogram> histograms_;
    HashIndex index_;
};

// The numbers of the rows, in the order of their keys' texts.
std::vector<std::uint32_t> in_key_order(const Rows& rows);

// The same totals in no more rows than the limit, as far as the dataset's `drop_order` steps allow.
// `rows` has all the dataset's keys.
Rows capped(Rows rows, std::size_t max_rows);

// Bounds a sum that is still growing, well above its dataset's limit, so that a row that comes late can still win.
void cap_loosely(Rows& rows);

}  // namespace inquest
