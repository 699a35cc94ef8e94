#include "core/config_reader/checks.h"

namespace inquest {

void check_login(const Section& section) {
    if (section.has("user") != section.has("password_file")) {
        throw section.error(section.has("user") ? "user" : "password_file", "'user' and 'password_file' go together");
    }
    if (section.has("user") && section.has("token_file")) {
        throw section.error("token_file", "'token_file' has no meaning beside 'password_file'", "remove one of them");
    }
}

}  // namespace inquest
