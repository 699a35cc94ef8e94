#include "slo/module.h"

#include "slo/rules.h"
#include "slo/settings.h"
#include "slo/sla.h"

namespace inquest {

Module slo_module() {
    return {.sections = {sla_section()}, .queries = {sla_query()}, .rules = {{watch_slas}}};
}

}  // namespace inquest
