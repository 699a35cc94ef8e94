#include "core/health_data.h"

namespace inquest {

const Dataset& aliases::dataset() {
    static const Dataset shape{.name = "aliases",
                               .keys = {"field", "provisional", "name"},
                               .measures = {{"count"}},
                               .max_rows = 65536,
                               .drop_order = {{"provisional", "name"}}};
    return shape;
}

const Dataset& losses::dataset() {
    static const Dataset shape{
        .name = "losses", .keys = {"source", "what"}, .measures = {{"count"}}, .drop_order = {{"source", "what"}}};
    return shape;
}

}  // namespace inquest
