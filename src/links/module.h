#pragma once

#include "module/module.h"

namespace inquest {

// Who fills each link: the hosts' counts joined, and checked against the switch.
Module links_module();

}  // namespace inquest
