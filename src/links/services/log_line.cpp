#include "links/services/log_line.h"

#include <algorithm>
#include <cmath>
#include <ctime>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/address.h"
#include "base/dates.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "links/services/combined_log.h"
#include "links/services/meter.h"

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

// nginx has a value for each backend that it tried: "A, B", or "A : B" across an internal redirect.
std::vector<std::string> upstream_values(const std::string& text) {
    std::vector<std::string> values;
    const auto lines = replaced(text, {{", ", "\n"}, {" : ", "\n"}});
    for (const auto value : split(lines, '\n')) {
        if (trim(value) != "-") {
            values.emplace_back(value);
        }
    }
    return values;
}

std::optional<long double> sum_in(const Json& value) {
    if (!value.is_string()) {
        return number_in(value);
    }
    long double sum = 0;
    for (const auto& text : upstream_values(value.get_ref<const std::string&>())) {
        const auto part = number_in(text);
        if (!(part >= 0)) {
            return std::nullopt;
        }
        sum += *part;
    }
    return sum;
}

// Of a list of backends the last, which answered. An address loses its port.
std::string site_in(const std::string& text) {
    const auto values = upstream_values(text);
    if (values.empty() || Address::parse(values.back())) {
        return values.empty() ? "" : values.back();
    }
    const auto host = replaced(values.back().substr(0, values.back().rfind(':')), {{"[", ""}, {"]", ""}});
    return Address::parse(host) ? host : text;
}

// When summer time ends, local clocks show an hour twice. A log tells of the past, so it means the later one that is
// over.
Seconds latest_local_time(Seconds shown, Seconds not_after) {
    const auto offset_at = [](Seconds time) {
        std::tm fields{};
        ::localtime_r(&time, &fields);
        return fields.tm_gmtoff;
    };
    const Seconds either = from_local_time(shown);
    const Seconds first = shown - offset_at(either - kDay);
    const Seconds second = shown - offset_at(either + kDay);
    if (first + offset_at(first) != shown || second + offset_at(second) != shown) {
        return either;
    }
    return second <= not_after ? second : first;
}

std::string name_in(const Json& line, const std::string& field) {
    const auto* value = find_field(line, field);
    if (value != nullptr && !value->is_string() && !value->is_number_integer()) {
        throw unreadable(field, "a name");
    }
    return value == nullptr ? "" : stored_name(value->is_string() ? value->get<std::string>() : value->dump());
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
        const auto date = read_date(value->get_ref<const std::string&>());
        if (auto second = date.instant(); second && date.has_clock) {
            if (!date.has_zone) {
                second = latest_local_time(*date.day_first, (now_ns + kClockToleranceNs) / kNsPerSecond);
            }
            ns = (static_cast<long double>(*second) + date.fraction) * kNsPerSecond;
        }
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
    auto ns = sum_in(*value);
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

// Syslog and container runtimes put their own words before the object. Discarded if there is none.
Json object_in(std::string_view line) {
    line.remove_prefix(std::min(line.find('{'), line.size()));
    return Json::parse(line, nullptr, false);
}

// The fields of `record_of`.
const ServiceLogConfig& combined_fields() {
    static const ServiceLogConfig fields{.user_field = "remote_user",
                                         .bytes_field = "body_bytes_sent",
                                         .site_field = "remote_addr",
                                         .time_field = "time_local"};
    return fields;
}

Json record_of(const CombinedLine& line) {
    const auto& fields = combined_fields();
    // The log has whatever name a client claimed, even if its password was refused.
    const bool has_user = line.status != "401" && line.status != "407" && line.user != R"("")";
    return {{fields.user_field, has_user ? line.user : ""},
            {fields.bytes_field, line.bytes},
            {fields.site_field, line.client},
            {fields.time_field, line.time}};
}

struct Record {
    Json object;  // Null for a line of plain words.
    const ServiceLogConfig& fields;
};

Record record_in(std::string_view line, const ServiceLogConfig& config, bool unwrapped = false) {
    const auto& bytes_field = config.bytes_field;
    // A log that was truncated under a writer that does not append begins with a hole.
    line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
    const auto text = decoded_text(std::string(line));
    line = trim(text);
    if (const auto combined = parse_combined(line)) {
        return {record_of(*combined), combined_fields()};
    }
    const auto key = fmt::format("\"{}\"", split(bytes_field, '.').back());
    if (!line.starts_with('{') && line.find(key) == std::string_view::npos &&
        line.find('"' + bytes_field + '"') == std::string_view::npos) {
        return {nullptr, config};
    }
    auto object = object_in(line);
    if (object.is_discarded()) {
        throw bad_input(
            "a line is not one whole JSON object: it is cut short, is not in UTF-8, or has what JSON forbids, such as "
            "NaN or a trailing comma");
    }
    // Docker wraps each line of a container's output in an object of its own.
    const auto* inner = unwrapped || find_field(object, bytes_field) != nullptr ? nullptr : find_field(object, "log");
    return inner != nullptr && inner->is_string() ? record_in(inner->get_ref<const std::string&>(), config, true)
                                                  : Record{std::move(object), config};
}

}  // namespace

bool is_whole_record(std::string_view line) {
    return trim(line).ends_with('}') && !object_in(line).is_discarded();
}

std::optional<Transfer> parse_transfer(std::string_view line, const ServiceLogConfig& configured, std::int64_t now_ns,
                                       Seconds oldest) {
    const auto [object, config] = record_in(line, configured);
    const auto* size = find_field(object, config.bytes_field);
    if (size == nullptr) {
        return std::nullopt;
    }
    const auto bytes = sum_in(*size);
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
                    .site = site_in(name_in(object, config.site_field)),
                    .bytes = static_cast<std::uint64_t>(*bytes),
                    .interval = {start_ns.value_or(end_ns - duration_ns.value_or(0)), end_ns}};
}

}  // namespace inquest
