#include "sources/service/log_line.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "sources/service/meter.h"

namespace inquest {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kLongestTransferNs = 7 * kDay * kNsPerSecond;
constexpr std::int64_t kClockToleranceNs = kMinute * kNsPerSecond;

// Null if the line has no such field, or says null, "" or "-" as web servers do for what they do not know.
const Json* find_field(const Json& object, std::string_view name) {
    if (name.empty() || !object.is_object()) {
        return nullptr;
    }
    if (const auto found = object.find(name); found != object.end()) {
        const auto* text = found->get_ptr<const std::string*>();
        return found->is_null() || (text != nullptr && (text->empty() || *text == "-")) ? nullptr : &*found;
    }
    const auto dot = name.find('.');
    const auto* inner = dot == std::string_view::npos ? nullptr : find_field(object, name.substr(0, dot));
    return inner == nullptr ? nullptr : find_field(*inner, name.substr(dot + 1));
}

// A transfer whose times are not known still has its bytes.
const Json* find_time_field(const Json& object, std::string_view name) {
    const auto* value = find_field(object, name);
    const auto word = value != nullptr && value->is_string() ? lowercase(value->get_ref<const std::string&>()) : "";
    return word == "n/a" || word == "nan" ? nullptr : value;
}

Error unreadable(const std::string& field, std::string_view wanted) {
    return bad_input(fmt::format("'{}' is not {}", field, wanted));
}

// nginx and others write numbers as texts.
std::optional<long double> number_in(const Json& value) {
    if (value.is_number_unsigned()) {
        return value.get<std::uint64_t>();
    }
    if (value.is_number()) {
        return value.get<double>();
    }
    return value.is_string() ? parse_number<double>(trim(value.get_ref<const std::string&>())) : std::nullopt;
}

std::string name_in(const Json& line, const std::string& field) {
    const auto* value = find_field(line, field);
    if (value != nullptr && !value->is_string() && !value->is_number_integer()) {
        throw unreadable(field, "a name");
    }
    return value == nullptr ? "" : stored_name(value->is_string() ? value->get<std::string>() : value->dump());
}

std::optional<long double> web_server_date_ns(const std::string& text) {
    std::tm fields{};
    const char* rest = ::strptime(text.c_str(), "%d/%b/%Y:%H:%M:%S %z", &fields);
    if (rest == nullptr || *rest != '\0') {
        return std::nullopt;
    }
    const auto ahead_of_utc = fields.tm_gmtoff;
    return static_cast<long double>(::timegm(&fields) - ahead_of_utc) * kNsPerSecond;
}

std::optional<long double> date_ns(std::string text) {
    if (text.size() < 19 || text[4] != '-') {
        return web_server_date_ns(text);
    }
    double fraction = 0;
    if (text.size() > 20 && (text[19] == '.' || text[19] == ',')) {
        const auto digits = std::min(text.find_first_not_of("0123456789", 20), text.size()) - 20;
        fraction = parse_number<double>("0." + text.substr(20, digits)).value_or(0);
        text.erase(19, digits + 1);
    }
    try {
        return (static_cast<long double>(parse_time(text, 0)) + fraction) * kNsPerSecond;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<std::int64_t> time_in(const Json& line, const std::string& field, Interval allowed) {
    const auto now_ns = allowed.until_ns;
    const auto* value = find_time_field(line, field);
    if (value == nullptr) {
        return std::nullopt;
    }
    auto ns = number_in(*value);
    if (ns) {
        // Seconds, milliseconds, microseconds or nanoseconds: only one of them is near the present.
        for (int unit = 0; unit < 3 && *ns * 30 < now_ns; ++unit) {
            *ns *= 1000;
        }
    } else if (value->is_string()) {
        ns = date_ns(std::string(trim(value->get_ref<const std::string&>())));
    }
    if (!ns || !(*ns >= allowed.since_ns && *ns <= now_ns + kClockToleranceNs)) {
        throw unreadable(field, "a time of the past week, in RFC 3339 or Unix time");
    }
    return std::min(static_cast<std::int64_t>(*ns), now_ns);
}

std::optional<std::int64_t> duration_in(const Json& line, const ServiceLogConfig& config) {
    const auto* value = find_time_field(line, config.duration_field);
    if (value == nullptr) {
        return std::nullopt;
    }
    auto ns = number_in(*value);
    if (ns) {
        *ns *= config.duration_unit_ns;
    } else if (value->is_string()) {
        ns = parse_duration_ns(value->get_ref<const std::string&>());
    }
    if (!ns || !(*ns >= 0 && *ns <= kLongestTransferNs)) {
        throw unreadable(config.duration_field, "a duration of at most a week");
    }
    return static_cast<std::int64_t>(*ns);
}

// What loggers write although JSON forbids it must not cost the transfer. Bytes that are not UTF-8 become the text
// \xNN, Python's NaN and Infinity become texts, and a comma before a closing bracket or the line's end goes.
std::string mended(std::string_view line) {
    constexpr auto kWords = std::to_array<std::string_view>({"NaN", "Infinity", "-Infinity"});
    std::string text;
    bool quoted = false;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const auto rest = line.substr(at);
        const char letter = rest.front();
        const auto* word = std::find_if(kWords.begin(), kWords.end(), [&](auto one) { return rest.starts_with(one); });
        if ((letter & 0x80) != 0) {
            text += fmt::format("\\\\x{:02x}", letter & 0xff);
        } else if (quoted && letter == '\\') {
            text += line.substr(at++, 2);
        } else if (!quoted && word != kWords.end()) {
            text += fmt::format("\"{}\"", *word);
            at += word->size() - 1;
        } else if (const auto next = letter == ',' ? rest.find_first_not_of(' ', 1) : 0;
                   quoted || letter != ',' || (next < rest.size() && rest[next] != '}' && rest[next] != ']')) {
            text += letter;
            quoted = quoted != (letter == '"');
        }
    }
    return text;
}

// Syslog and container runtimes put their own words before the object. Discarded if there is none.
Json object_in(std::string_view line) {
    line.remove_prefix(std::min(line.find('{'), line.size()));
    auto object = Json::parse(line, nullptr, false);
    return object.is_discarded() ? Json::parse(mended(line), nullptr, false) : object;
}

// Null for a line of plain words.
Json record_in(std::string_view line, const std::string& bytes_field, bool unwrapped = false) {
    // A log that was truncated under a writer that does not append begins with a hole.
    line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
    line = trim(without_bom(line));
    if (line.find(std::string_view("{\0\"\0", 4)) != std::string_view::npos) {
        throw bad_input("the log is in UTF-16, and must be in UTF-8");
    }
    const auto key = fmt::format("\"{}\"", split(bytes_field, '.').back());
    if (!line.starts_with('{') && line.find(key) == std::string_view::npos &&
        line.find('"' + bytes_field + '"') == std::string_view::npos) {
        return {};
    }
    auto object = object_in(line);
    if (object.is_discarded()) {
        throw bad_input("a line is not one whole JSON object: it is cut short, or the log is not in JSON lines");
    }
    // Docker wraps each line of a container's output in an object of its own.
    const auto* inner = unwrapped || find_field(object, bytes_field) != nullptr ? nullptr : find_field(object, "log");
    return inner != nullptr && inner->is_string() ? record_in(inner->get_ref<const std::string&>(), bytes_field, true)
                                                  : std::move(object);
}

}  // namespace

bool is_whole_record(std::string_view line) {
    return trim(line).ends_with('}') && !object_in(line).is_discarded();
}

std::optional<Transfer> parse_transfer(std::string_view line, const ServiceLogConfig& config, std::int64_t now_ns,
                                       Seconds oldest) {
    const auto object = record_in(line, config.bytes_field);
    const auto* size = find_field(object, config.bytes_field);
    if (size == nullptr) {
        return std::nullopt;
    }
    const auto bytes = number_in(*size);
    if (!bytes || !(*bytes >= 0 && *bytes < 0x1p60L) || *bytes != std::floor(*bytes)) {
        throw unreadable(config.bytes_field, "a whole number of bytes");
    }

    const Interval allowed{now_ns - oldest * kNsPerSecond, now_ns};
    const auto start_ns = time_in(object, config.start_field, allowed);
    const auto duration_ns = duration_in(object, config);
    const auto end_ns = time_in(object, config.time_field, allowed)
                            .value_or(start_ns && duration_ns ? std::min(*start_ns + *duration_ns, now_ns) : now_ns);
    if (start_ns > end_ns) {
        throw unreadable(config.start_field, "before the transfer's end");
    }
    return Transfer{.user = name_in(object, config.user_field),
                    .site = name_in(object, config.site_field),
                    .bytes = static_cast<std::uint64_t>(*bytes),
                    .interval = {start_ns.value_or(end_ns - duration_ns.value_or(0)), end_ns}};
}

}  // namespace inquest
