#include "traffic/model/dscp.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace inquest::traffic {
namespace {

constexpr std::array<std::string_view, kDscpCount> kNames{
    "cs0", "1",  "2",    "3",  "4",    "5",  "6",    "7",  "cs1", "9",  "af11", "11", "af12", "13", "af13", "15",
    "cs2", "17", "af21", "19", "af22", "21", "af23", "23", "cs3", "25", "af31", "27", "af32", "29", "af33", "31",
    "cs4", "33", "af41", "35", "af42", "37", "af43", "39", "cs5", "41", "42",   "43", "44",   "45", "ef",   "47",
    "cs6", "49", "50",   "51", "52",   "53", "54",   "55", "cs7", "57", "58",   "59", "60",   "61", "62",   "63"};

}  // namespace

std::string_view dscp_name(std::uint8_t dscp) {
    return kNames.at(dscp);
}

std::optional<std::uint8_t> parse_dscp(std::string_view text) {
    const auto name = lowercase(trim(text));
    if (name == "default" || name == "df" || name == "be" || name == "le") {
        return name == "le" ? 1 : 0;
    }
    const auto number = parse_number<std::uint64_t>(name).value_or(std::ranges::find(kNames, name) - kNames.begin());
    return number < kDscpCount ? std::optional<std::uint8_t>(number) : std::nullopt;
}

}  // namespace inquest::traffic
