#include "fleet/finding_data.h"

namespace inquest {

const Dataset& finding_reports::dataset() {
    static const Dataset shape{
        .name = "findings", .keys = {"body"}, .measures = {{"reports"}}, .drop_order = {{"body"}}};
    return shape;
}

}  // namespace inquest
