#pragma once

#include <string>

namespace inquest::traffic {

// What the field `protocol` holds for an IP protocol: its name, or else its number.
std::string protocol_name(int number);

}  // namespace inquest::traffic
