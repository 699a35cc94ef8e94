#include "people/module.h"

#include "people/queries.h"

namespace inquest {

Module people_module() {
    return {.queries = {job_query(), placement_query(), search_query()}};
}

}  // namespace inquest
