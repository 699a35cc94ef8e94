#include "fleet/finding_data.h"

namespace inquest {

const Dataset& finding_reports::dataset() {
    static const Dataset shape{.name = "findings", .keys = {"body"}, .measures = {{"reports"}}, .give_up = {{"body"}}};
    return shape;
}

}  // namespace inquest
