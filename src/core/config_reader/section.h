#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "core/match.h"

namespace inquest {

// One table of a TOML file. Every complaint names the file, the line and the key.
// A getter gives nothing for a key that is absent, and refuses a value of the wrong kind.
class Section {
public:
    static Section parse(std::string_view text, const std::string& path);

    // Refuses every other key. Call it first, so that a mistyped key is not reported as a missing one.
    void allow(const std::vector<std::string>& known) const;

    // In the file's order.
    std::vector<std::string> keys() const;
    bool has(const std::string& key) const;

    std::optional<std::string> text(const std::string& key) const;
    std::string required_text(const std::string& key) const;
    std::optional<std::string> one_of(const std::string& key, const std::vector<std::string>& choices) const;

    // A relative path is taken from the configuration's directory.
    std::optional<std::string> path(const std::string& key) const;

    // A list, or one text in its place.
    std::vector<std::string> texts(const std::string& key) const;

    // Bad input thrown by `take` gets the line of that item.
    void each_text(const std::string& key, const std::function<void(const std::string&)>& take) const;

    // The same where an item may also be a whole number.
    void each_word(const std::string& key, const std::function<void(const std::string&)>& take) const;

    std::optional<bool> flag(const std::string& key) const;
    std::optional<std::int64_t> integer(const std::string& key, std::int64_t least, std::int64_t most) const;
    std::optional<double> number(const std::string& key, double least, double most) const;
    std::optional<std::int64_t> duration_ns(const std::string& key, std::int64_t least_ns = 1) const;
    std::optional<std::uint64_t> bytes(const std::string& key) const;
    std::optional<double> bits_per_second(const std::string& key) const;

    // A required table of `fields`, each a glob, a number or a list of them.
    Match match(const std::string& key, const std::vector<std::string>& fields) const;

    // [key] and [[key]].
    std::optional<Section> section(const std::string& key) const;
    std::vector<Section> sections(const std::string& key) const;

    // Changes when the key's value does, at any depth, or when a file that a key `..._file` in it names is written.
    std::string fingerprint(const std::string& key) const;

    // At the key's line, or at the section's if it has no such key.
    Error error(const std::string& key, const std::string& problem, std::string advice = {}) const;

private:
    struct State;

    explicit Section(std::shared_ptr<const State> state) : state_(std::move(state)) {}

    std::shared_ptr<const State> state_;
};

}  // namespace inquest
