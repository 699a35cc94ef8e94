#include "base/error.h"

#include <system_error>

#include <fmt/core.h>

namespace inquest {

Error bad_input(const std::string& what, std::string advice) {
    return Error(what, std::move(advice), Error::Kind::bad_input);
}

Error system_error(std::string_view attempt, int code, std::string advice) {
    return Error(fmt::format("cannot {}: {}", attempt, std::generic_category().message(code)), std::move(advice));
}

}  // namespace inquest
