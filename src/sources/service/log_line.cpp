#include "sources/service/log_line.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "sources/service/meter.h"

namespace inquest {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kOldestTransferNs = 7 * kDay * kNsPerSecond;
constexpr std::int64_t kClockToleranceNs = kMinute * kNsPerSecond;

// Null if the line has no such field, or says null, "" or "-" as web servers do for what they do not know.
const Json* find_field(const Json& object, std::string_view name) {
    if (name.empty() || !object.is_object()) {
        return nullptr;
    }
    if (const auto found = object.find(name); found != object.end()) {
        return found->is_null() || *found == "" || *found == "-" ? nullptr : &*found;
    }
    const auto dot = name.find('.');
    const auto* inner = dot == std::string_view::npos ? nullptr : find_field(object, name.substr(0, dot));
    return inner == nullptr ? nullptr : find_field(*inner, name.substr(dot + 1));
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

std::optional<long double> date_ns(std::string text) {
    if (text.size() < 19 || text[4] != '-') {
        return std::nullopt;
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

std::optional<std::int64_t> time_in(const Json& line, const std::string& field, std::int64_t now_ns) {
    const auto* value = find_field(line, field);
    if (value == nullptr) {
        return std::nullopt;
    }
    auto ns = number_in(*value);
    if (ns) {
        // Seconds, milliseconds, microseconds or nanoseconds: only one of them is near the present.
        for (int unit = 0; unit < 3 && *ns < now_ns / 30; ++unit) {
            *ns *= 1000;
        }
    } else if (value->is_string()) {
        ns = date_ns(std::string(trim(value->get_ref<const std::string&>())));
    }
    if (!ns || !(*ns >= now_ns - kOldestTransferNs && *ns <= now_ns + kClockToleranceNs)) {
        throw unreadable(field, "a time of the past week, in RFC 3339 or Unix time");
    }
    return std::min(static_cast<std::int64_t>(*ns), now_ns);
}

std::optional<std::int64_t> duration_in(const Json& line, const ServiceLogConfig& config) {
    const auto* value = find_field(line, config.duration_field);
    if (value == nullptr) {
        return std::nullopt;
    }
    auto ns = number_in(*value);
    if (ns) {
        *ns *= config.duration_unit_ns;
    } else if (value->is_string()) {
        ns = parse_duration_ns(value->get_ref<const std::string&>());
    }
    if (!ns || !(*ns >= 0 && *ns <= kOldestTransferNs)) {
        throw unreadable(config.duration_field, "a duration of at most a week");
    }
    return static_cast<std::int64_t>(*ns);
}

}  // namespace

std::optional<Transfer> parse_transfer(std::string_view line, const ServiceLogConfig& config, std::int64_t now_ns) {
    // A log that was truncated under a writer that does not append begins with a hole.
    line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
    line = trim(without_bom(line));
    if (!line.starts_with('{')) {
        return std::nullopt;
    }
    auto object = Json::parse(line, nullptr, false);
    if (object.is_discarded()) {
        // A path that is not UTF-8 must not cost the transfer. Its bytes become the text \xNN.
        std::string mended;
        for (const char letter : line) {
            mended += (letter & 0x80) == 0 ? std::string(1, letter) : fmt::format("\\\\x{:02x}", letter & 0xff);
        }
        object = Json::parse(mended, nullptr, false);
    }
    if (object.is_discarded()) {
        throw bad_input("a line is not valid JSON");
    }
    const auto* size = find_field(object, config.bytes_field);
    if (size == nullptr) {
        return std::nullopt;
    }
    const auto bytes = number_in(*size);
    if (!bytes || !(*bytes >= 0 && *bytes < 0x1p60L) || *bytes != std::floor(*bytes)) {
        throw unreadable(config.bytes_field, "a whole number of bytes");
    }

    const auto start_ns = time_in(object, config.start_field, now_ns);
    const auto duration_ns = duration_in(object, config);
    const auto end_ns = time_in(object, config.time_field, now_ns)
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
