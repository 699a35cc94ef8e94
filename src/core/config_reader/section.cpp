#include "core/config_reader/section.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include <fmt/core.h>
#include <toml++/toml.h>

#include "base/text.h"
#include "base/units.h"
#include "core/config_reader/bounds.h"

namespace inquest {

struct Section::State {
    std::shared_ptr<const toml::table> document;
    const toml::table* table;
    std::string path;
    std::string name;

    Error error_at(const toml::node& node, const std::string& problem, std::string advice) const {
        const auto line = std::max<toml::source_index>(node.source().begin.line, 1);
        return bad_input(fmt::format("{}:{}: {}", path, line, problem), std::move(advice));
    }

    Section child(const toml::table* inner, std::string inner_name) const {
        return Section(std::make_shared<State>(State{document, inner, path, std::move(inner_name)}));
    }

    std::vector<const toml::node*> items(const std::string& key) const {
        std::vector<const toml::node*> found;
        if (const auto* list = table->get_as<toml::array>(key)) {
            for (const auto& item : *list) {
                found.push_back(&item);
            }
        } else if (const auto* node = table->get(key)) {
            found.push_back(node);
        }
        return found;
    }
};

namespace {

constexpr std::size_t kMaxListedTables = 5000;

// A NUL would cut a path short, and a line break would split a request.
bool has_control_character(std::string_view text) {
    return std::ranges::any_of(text, [](unsigned char letter) { return letter < ' '; });
}

// Web pages and word processors put these between a number and its unit.
std::string with_plain_spaces(std::string text) {
    return replaced(std::move(text), {{"\u00a0", " "}, {"\u2009", " "}, {"\u202f", " "}});
}

// For what copying from a web page leaves in a line, which looks right or which the parser's message does not explain.
std::string advice_on_line(std::string_view text, std::size_t number) {
    const auto lines = split(text, '\n');
    const auto line = trim(lines[std::clamp<std::size_t>(number, 1, lines.size()) - 1]);
    for (const auto& [sign, advice] : {std::pair{"\r", "save the file with LF or CRLF at the ends of its lines"},
                                       {"```", "remove this line, which is Markdown"},
                                       {"\u201c", "use straight quotes"},
                                       {"\u2018", "use straight quotes"},
                                       {"\u00a0", "replace the no-break spaces in this line with ordinary ones"}}) {
        if (line.find(sign) != std::string_view::npos) {
            return advice;
        }
    }
    return "";
}

template <class Parse>
auto quantity(const Section& section, const std::string& key, const toml::node* node, Parse parse, const char* kind,
              const char* example) -> decltype(parse("")) {
    if (node == nullptr) {
        return std::nullopt;
    }
    const auto value = parse(with_plain_spaces(node->value_or(std::string{})));
    if (!value) {
        throw section.error(key, fmt::format("'{}' must be {} with its unit, in quotes", key, kind),
                            fmt::format("write {} = \"{}\"", key, example));
    }
    return value;
}

}  // namespace

Section Section::parse(std::string_view bytes, const std::string& path) {
    std::string text;
    try {
        text = decoded_text(std::string(bytes));
    } catch (const Error& error) {
        throw bad_input(fmt::format("{}: {}", path, error.what()), error.advice());
    }
    check_toml_bounds(text, path);
    try {
        auto document = std::make_shared<const toml::table>(toml::parse(text, path));
        return Section(std::make_shared<State>(State{document, document.get(), path, ""}));
    } catch (const toml::parse_error& error) {
        const auto line = error.source().begin.line;
        throw bad_input(fmt::format("{}:{}: {}", path, line, error.description()), advice_on_line(text, line));
    }
}

Error Section::error(const std::string& key, const std::string& problem, std::string advice) const {
    const auto* node = state_->table->get(key);
    return state_->error_at(node != nullptr ? *node : *state_->table, problem, std::move(advice));
}

std::string Section::fingerprint(const std::string& key) const {
    std::string out = key + "=";
    for (const auto* item : state_->items(key)) {
        if (const auto* table = item->as_table()) {
            const auto inner = state_->child(table, key);
            for (const auto& name : inner.keys()) {
                out += inner.fingerprint(name);
            }
        } else {
            out += item->is_string() ? item->value_or(std::string{}) : fmt::format("{}", item->value_or(0.0));
            out += item->is_boolean() && item->value_or(false) ? "true" : "";
        }
        out += '\0';
    }
    if (struct stat file{};
        key.ends_with("_file") && (*state_->table)[key].is_string() && ::stat(path(key)->c_str(), &file) == 0) {
        out += fmt::format("{}.{}", file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
    }
    return out;
}

std::vector<std::string> Section::keys() const {
    std::vector<std::pair<toml::source_position, std::string>> placed;
    for (const auto& [key, node] : *state_->table) {
        placed.emplace_back(node.source().begin, key.str());
    }
    std::sort(placed.begin(), placed.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<std::string> names;
    names.reserve(placed.size());
    for (auto& [position, name] : placed) {
        names.push_back(std::move(name));
    }
    return names;
}

bool Section::has(const std::string& key) const {
    return state_->table->contains(key);
}

void Section::allow(const std::vector<std::string>& known) const {
    const std::set<std::string_view> allowed(known.begin(), known.end());
    for (const auto& key : keys()) {
        if (!allowed.contains(key)) {
            const auto place = state_->name.empty() ? "" : " in " + state_->name;
            throw error(key, fmt::format("unknown key '{}'{}", key, place), suggest(key, known));
        }
    }
}

std::optional<std::string> Section::text(const std::string& key) const {
    auto value = (*state_->table)[key].value_exact<std::string>();
    if (has(key) && (!value || value->empty())) {
        throw error(key, fmt::format("'{}' must be a text in quotes, and not empty", key));
    }
    if (value && has_control_character(*value)) {
        throw error(key, fmt::format("'{}' has a control character", key), "in double quotes, write a backslash twice");
    }
    return value;
}

std::string Section::required_text(const std::string& key) const {
    auto value = text(key);
    if (!value) {
        throw error(key, fmt::format("{} needs '{}'", state_->name, key));
    }
    return std::move(*value);
}

std::optional<std::string> Section::one_of(const std::string& key, const std::vector<std::string>& choices) const {
    auto value = text(key);
    if (value && std::find(choices.begin(), choices.end(), *value) == choices.end()) {
        throw error(key, fmt::format("'{}' cannot be '{}'", key, *value), suggest(*value, choices));
    }
    return value;
}

std::optional<std::string> Section::path(const std::string& key) const {
    auto value = text(key);
    if (value && !value->starts_with('/')) {
        value->insert(0, state_->path.substr(0, state_->path.rfind('/') + 1));
    }
    return value;
}

void Section::each_text(const std::string& key, const std::function<void(const std::string&)>& take) const {
    for (const auto* item : state_->items(key)) {
        if (!item->is_string()) {
            throw state_->error_at(*item, fmt::format("'{}' must be a list of texts in quotes", key), "");
        }
    }
    each_word(key, take);
}

void Section::each_word(const std::string& key, const std::function<void(const std::string&)>& take) const {
    for (const auto* item : state_->items(key)) {
        const auto number = item->value_exact<std::int64_t>();
        const auto value = number ? std::to_string(*number) : item->value_exact<std::string>();
        if (!value) {
            throw state_->error_at(*item, fmt::format("'{}' must be a list of texts or whole numbers", key), "");
        }
        try {
            take(*value);
        } catch (const Error& problem) {
            throw state_->error_at(*item, problem.what(), problem.advice());
        }
    }
}

std::vector<std::string> Section::texts(const std::string& key) const {
    std::vector<std::string> values;
    each_text(key, [&](const std::string& value) { values.push_back(value); });
    return values;
}

std::optional<bool> Section::flag(const std::string& key) const {
    const auto value = (*state_->table)[key].value_exact<bool>();
    if (has(key) && !value) {
        throw error(key, fmt::format("'{}' must be true or false, without quotes", key));
    }
    return value;
}

std::optional<std::int64_t> Section::integer(const std::string& key, std::int64_t least, std::int64_t most) const {
    const auto value = (*state_->table)[key].value_exact<std::int64_t>();
    if (has(key) && (!value || *value < least || *value > most)) {
        throw error(key, fmt::format("'{}' must be a whole number from {} to {}, without quotes", key, least, most));
    }
    return value;
}

std::optional<double> Section::number(const std::string& key, double least, double most) const {
    const auto value = (*state_->table)[key].value<double>();
    if (has(key) && !(value && *value >= least && *value <= most)) {
        throw error(key, fmt::format("'{}' must be a number from {} to {}, without quotes", key, least, most));
    }
    return value;
}

std::optional<std::int64_t> Section::duration_ns(const std::string& key, std::int64_t least_ns) const {
    const auto value = quantity(*this, key, state_->table->get(key), parse_duration_ns, "a time", "10s");
    if (value && *value < least_ns) {
        throw error(key, fmt::format("'{}' must be at least {}", key, format_duration_ns(least_ns)));
    }
    return value;
}

std::optional<std::uint64_t> Section::bytes(const std::string& key) const {
    return quantity(*this, key, state_->table->get(key), parse_bytes, "a size", "2 GB");
}

std::optional<double> Section::bits_per_second(const std::string& key) const {
    const auto value = quantity(*this, key, state_->table->get(key), parse_bits_per_second, "a rate", "80 Mbit/s");
    if (value && *value <= 0) {
        throw error(key, fmt::format("'{}' must be more than zero", key));
    }
    return value;
}

Match Section::match(const std::string& key, const std::vector<std::string>& fields) const {
    const auto rule = section(key);
    if (!rule || rule->keys().empty()) {
        throw error(key, fmt::format("{} needs '{}' with one of: {}", state_->name, key, join(fields, ", ")),
                    fmt::format("write {} = {{ {} = ... }}", key, fields.front()));
    }
    rule->allow(fields);
    Match result;
    for (const auto& name : rule->keys()) {
        auto& field = result.fields.emplace_back(Match::Field{.name = name});
        if (rule->state_->items(name).empty()) {
            throw rule->error(name, fmt::format("'{}' is an empty list, which matches nothing", name));
        }
        for (const auto* item : rule->state_->items(name)) {
            if (!item->is_string() && !item->is_integer()) {
                throw rule->error(name, fmt::format("'{}' must be a text, a number or a list of them", name));
            }
            field.patterns.push_back(item->is_string() ? printable(item->as_string()->get())
                                                       : std::to_string(item->as_integer()->get()));
        }
    }
    return result;
}

std::optional<Section> Section::section(const std::string& key) const {
    if (!has(key)) {
        return std::nullopt;
    }
    const bool top = state_->name.empty();
    const auto* inner = state_->table->get_as<toml::table>(key);
    if (inner == nullptr) {
        throw error(key, fmt::format("'{}' must be a table", key),
                    top ? fmt::format("write [{}] above its keys", key) : fmt::format("write {} = {{ ... }}", key));
    }
    return state_->child(inner, top ? "[" + key + "]" : fmt::format("'{}' of {}", key, state_->name));
}

std::vector<Section> Section::sections(const std::string& key) const {
    std::vector<Section> found;
    for (const auto* item : state_->items(key)) {
        if (!item->is_table() || !state_->table->get(key)->is_array()) {
            throw error(key, fmt::format("'{}' must be a list of tables", key),
                        fmt::format("write [[{}]] above each", key));
        }
        if (found.size() == kMaxListedTables) {
            throw state_->error_at(*item, fmt::format("there may be at most {} of [[{}]]", kMaxListedTables, key), "");
        }
        found.push_back(state_->child(item->as_table(), "[[" + key + "]]"));
    }
    return found;
}

}  // namespace inquest
