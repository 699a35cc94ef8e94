// ClickHouse's formats: literals in SQL, Native for what is inserted, and RowBinary for answers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace inquest::clickhouse {

// Every text that goes into a statement goes through one of these.
std::string literal(std::string_view text);
std::string literals(const std::vector<std::string>& texts);  // "('a', 'b')"

// A column of an insert. Its type is String, Int64 or UInt64, within up to two Array(...).
class Column {
public:
    Column(std::string name, std::string type);

    void add(std::string_view text);
    void add(std::uint64_t number);

    // Ends an array that holds values, and an array that holds such arrays.
    void end_array();
    void end_outer_array();

    const std::string& name() const { return name_; }
    const std::string& type() const { return type_; }
    std::size_t bytes() const { return outer_ends_.size() + ends_.size() + values_.size(); }
    void write(std::string& out) const;

private:
    std::string name_;
    std::string type_;
    std::string outer_ends_;
    std::string ends_;
    std::string values_;
    std::uint64_t array_count_ = 0;
    std::uint64_t value_count_ = 0;
};

// One block, which a server takes whole or not at all: a hub that dies in mid-request leaves no part of a frame.
std::string native_block(const std::vector<Column>& columns, std::size_t rows);

// An answer whose numbers all have 64 bits. One that ends too soon is an Error.
class Answer {
public:
    explicit Answer(std::string bytes) : bytes_(std::move(bytes)) {}

    std::size_t bytes() const { return bytes_.size(); }
    bool has_more() const { return next_ < bytes_.size(); }
    std::uint64_t count();
    std::int64_t number() { return static_cast<std::int64_t>(count()); }
    std::size_t array_size();
    std::string_view text() { return take(array_size()); }

private:
    std::string_view take(std::size_t size);

    std::string bytes_;
    std::size_t next_ = 0;
};

}  // namespace inquest::clickhouse
