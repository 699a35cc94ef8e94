#pragma once

#include "http/message.h"

namespace inquest {

// Packs a large answer if the client accepts that: people ask most when their link is full.
Response packed_for(const Request& request, Response response);

}  // namespace inquest
