#include "base/version.h"

namespace inquest {

std::string_view version() {
    return INQUEST_VERSION;
}

}  // namespace inquest
