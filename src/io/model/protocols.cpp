#include "io/model/protocols.h"

namespace inquest::io {
namespace {

constexpr std::string_view kSourcePrefix = "io:";

}  // namespace

std::string source_of(std::string_view protocol) {
    return std::string(protocol == kNfs ? "" : kSourcePrefix).append(protocol);
}

std::optional<std::string> protocol_of(std::string_view source) {
    if (source.starts_with(kSourcePrefix)) {
        return std::string(source.substr(kSourcePrefix.size()));
    }
    return source == kNfs ? std::optional<std::string>(kNfs) : std::nullopt;
}

}  // namespace inquest::io
