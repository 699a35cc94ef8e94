#include "core/address_data.h"

namespace inquest {

const Dataset& addresses::dataset() {
    static const Dataset shape{
        .name = "addresses", .keys = {"address", "site"}, .measures = {{"seconds"}}, .drop_order = {{"address"}}};
    return shape;
}

}  // namespace inquest
