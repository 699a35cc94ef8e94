#pragma once

#include "module/module.h"

namespace inquest {

// A subject as small as one can be, which tests/netns/test_toy_source.py runs. It counts apples and pears.
Module toy_module();

}  // namespace inquest
