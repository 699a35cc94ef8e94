#include "core/rows.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "base/error.h"
#include "core/projection.h"

namespace inquest {

bool Filter::accepts(std::string_view text) const {
    return std::ranges::find(values, text) != values.end() ||
           std::ranges::any_of(prefixes, [&](const std::string& prefix) { return text.starts_with(prefix); });
}

bool Filter::add_glob(std::string_view glob) {
    const auto wildcard = glob.find_first_of("*?");
    (wildcard == std::string_view::npos ? values : prefixes).emplace_back(glob.substr(0, wildcard));
    return wildcard != 0;
}

Rows::Rows(const Dataset& dataset, std::vector<std::string> keys)
    : dataset_(&dataset), keys_(std::move(keys)), width_(dataset.measures.size()), texts_(keys_.size()) {
    if (keys_.size() > kMaxKeys) {
        throw bad_input(fmt::format("rows can have at most {} keys", kMaxKeys));
    }
}

bool Rows::has_key(std::string_view key) const {
    return std::find(keys_.begin(), keys_.end(), key) != keys_.end();
}

std::size_t Rows::column(std::string_view key) const {
    const auto found = std::find(keys_.begin(), keys_.end(), key);
    if (found == keys_.end()) {
        throw Error(fmt::format("these rows of {} have no key '{}'", dataset_->name, key));
    }
    return found - keys_.begin();
}

std::uint64_t Rows::weight(std::size_t row) const {
    std::uint64_t sum = 0;
    for (const auto measure : dataset_->weight) {
        sum += value(row, measure);
    }
    return sum;
}

std::uint64_t Rows::total(std::size_t measure) const {
    const bool sums = dataset_->measures[measure].merge == Measure::Merge::sum;
    std::uint64_t result = 0;
    for (std::size_t row = 0; row < size_; ++row) {
        result = sums ? result + value(row, measure) : std::max(result, value(row, measure));
    }
    return result;
}

std::string_view Rows::text(std::size_t column, TextId id) const {
    const Texts& texts = texts_[column];
    const std::uint32_t begin = id == 0 ? 0 : texts.ends[id - 1];
    return {texts.letters.data() + begin, texts.ends[id] - begin};
}

Rows::TextId Rows::intern(std::size_t column, std::string_view wanted) {
    Texts& texts = texts_[column];
    const auto id = texts.index.find_or_add(std::hash<std::string_view>{}(wanted),
                                            [&](TextId candidate) { return text(column, candidate) == wanted; });
    if (id == texts.ends.size()) {
        texts.letters += wanted;
        texts.ends.push_back(texts.letters.size());
    }
    return id;
}

std::size_t Rows::row_of_ids(std::span<const TextId> wanted) {
    std::uint64_t hash = 0;
    for (const TextId id : wanted) {
        hash = hash * 0x100000001b3 + id;
    }
    const std::size_t found = index_.find_or_add(hash ^ hash >> 29, [&](std::size_t candidate) {
        return std::equal(wanted.begin(), wanted.end(), ids_.begin() + candidate * keys_.size());
    });
    if (found == size_) {
        ++size_;
        ids_.insert(ids_.end(), wanted.begin(), wanted.end());
        values_.resize(size_ * width_);
        histograms_.resize(dataset_->has_histogram ? size_ : 0);
    }
    return found;
}

std::size_t Rows::row(std::span<const std::string_view> texts) {
    if (texts.size() != keys_.size()) {
        throw Error(fmt::format("a row of {} needs {} keys, not {}", dataset_->name, keys_.size(), texts.size()));
    }
    std::array<TextId, kMaxKeys> found;
    for (std::size_t i = 0; i < texts.size(); ++i) {
        found[i] = intern(i, texts[i]);
    }
    return row_of_ids({found.data(), texts.size()});
}

void Rows::add(std::size_t row, std::span<const std::uint64_t> more) {
    std::uint64_t* const sums = &values_[row * width_];
    const Measure* const measures = dataset_->measures.data();
    for (std::size_t i = 0; i < std::min(more.size(), width_); ++i) {
        sums[i] = measures[i].merge == Measure::Merge::sum ? sums[i] + more[i] : std::max(sums[i], more[i]);
    }
}

std::size_t Rows::add(std::initializer_list<std::string_view> texts, std::initializer_list<std::uint64_t> more) {
    std::vector<std::string_view> all(texts);
    all.resize(std::max(all.size(), keys_.size()));
    const auto found = row(all);
    add(found, std::span(more.begin(), more.end()));
    return found;
}

void Rows::add(std::size_t row, const Rows& other, std::size_t other_row) {
    add(row, other.values(other_row));
    if (dataset_->has_histogram) {
        histograms_[row].merge(other.histograms_[other_row]);
    }
}

void Rows::merge(const Rows& other, std::string_view host, std::span<const Filter> filters) {
    Projection projection(*this, other.keys_, host, filters);
    for (const auto column : projection.needed_columns()) {
        for (TextId id = 0; id < other.text_count(column); ++id) {
            projection.add_text(column, other.text(column, id));
        }
    }
    for (std::size_t from = 0; from < other.size_; ++from) {
        if (const auto to = projection.row_for(other.ids(from))) {
            add(*to, other, from);
        }
    }
}

void Rows::merge_rows(const Rows& other, std::span<const std::uint32_t> rows) {
    constexpr TextId kUnseen = UINT32_MAX;
    std::vector<std::size_t> columns;
    std::vector<std::vector<TextId>> own_ids;
    own_ids.reserve(keys_.size());
    for (const auto& name : keys_) {
        own_ids.emplace_back(other.text_count(columns.emplace_back(other.column(name))), kUnseen);
    }
    std::array<TextId, kMaxKeys> wanted{};
    for (const auto from : rows) {
        for (std::size_t to = 0; to < columns.size(); ++to) {
            const TextId id = other.ids(from)[columns[to]];
            if (own_ids[to][id] == kUnseen) {
                own_ids[to][id] = intern(to, other.text(columns[to], id));
            }
            wanted[to] = own_ids[to][id];
        }
        add(row_of_ids({wanted.data(), columns.size()}), other, from);
    }
}

// A radix sort, which compares each text with only a few others, however many rows have it.
std::vector<std::uint32_t> in_key_order(const Rows& rows) {
    std::vector<std::uint32_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::uint32_t> next(order.size());
    for (std::size_t column = rows.keys().size(); column-- > 0;) {
        if (rows.text_count(column) < 2) {
            continue;
        }
        std::vector<Rows::TextId> texts(rows.text_count(column));
        std::iota(texts.begin(), texts.end(), 0);
        std::ranges::sort(texts, {}, [&](Rows::TextId id) { return rows.text(column, id); });
        std::vector<std::uint32_t> places(texts.size());
        for (std::size_t row = 0; row < rows.size(); ++row) {
            ++places[rows.ids(row)[column]];
        }
        std::uint32_t first = 0;
        for (const auto id : texts) {
            first += std::exchange(places[id], first);
        }
        for (const auto row : order) {
            next[places[rows.ids(row)[column]]++] = row;
        }
        order.swap(next);
    }
    return order;
}

}  // namespace inquest
