#pragma once

#include <cstddef>

// The `sz` of one of libbpf's structs of options that is used as far as `field`. With the struct's whole size, libbpf
// would refuse it unless its padding is zero, which C++ does not guarantee.
#define SIZE_UP_TO(type, field) (offsetof(type, field) + sizeof(type::field))
