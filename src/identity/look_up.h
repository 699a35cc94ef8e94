// The look-ups behind a Directory. Each may wait for a long time.
#pragma once

#include <string>
#include <string_view>

namespace inquest {

inline constexpr const char* kSubordinateUidsPath = "/etc/subuid";

// Its provisional text is a user's, and its name is that user's groups.
inline constexpr const char* kGroupsField = "groups";

// The name for a field's provisional text, or the empty text.
std::string look_up_on_this_host(const std::string& field, const std::string& provisional);

// The name of the pod with this UID, from directories named NAMESPACE_NAME_UID. Empty if there is none.
std::string pod_name(const std::string& log_directory, std::string_view uid);

}  // namespace inquest
