#include "http/message.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace inquest {
namespace {

std::string json_quoted(std::string_view text) {
    return nlohmann::json(printable(text)).dump();
}

}  // namespace

std::string_view Request::header(std::string_view lowercase_name) const {
    const auto found = std::ranges::find(headers, lowercase_name, &NamedValues::value_type::first);
    return found == headers.end() ? std::string_view() : found->second;
}

Response error_response(int status, std::string_view what, std::string_view advice) {
    return {status, "application/json",
            fmt::format("{{\"error\": {}, \"advice\": {}}}\n", json_quoted(what), json_quoted(advice))};
}

}  // namespace inquest
