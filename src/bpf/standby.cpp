#include "bpf/standby.h"

#include "bpf/kernel.h"

namespace inquest {
namespace {

std::vector<bpf_program*> standbys_of(const bpf_object* object, const bpf_program* program) {
    std::vector<bpf_program*> standbys;
    for (const std::string prefix : {"standby1_", "standby2_"}) {
        if (auto* found = bpf_object__find_program_by_name(object, (prefix + bpf_program__name(program)).c_str())) {
            standbys.push_back(found);
        }
    }
    return standbys;
}

}  // namespace

bool choose_standbys(bpf_object* object) {
    const bool are_needed = KernelTypes().preempts_tracepoints();
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object) {
        for (auto* standby : standbys_of(object, program)) {
            bpf_program__set_autoload(standby, are_needed && bpf_program__autoload(program));
        }
    }
    return are_needed;
}

void attach_with_standbys(const bpf_object* object, bpf_program* program, std::vector<BpfLink>& links) {
    auto copies = standbys_of(object, program);
    copies.insert(copies.begin(), program);
    for (const auto* copy : copies) {
        if (bpf_program__autoload(copy)) {
            links.push_back(attach(copy));
        }
    }
}

}  // namespace inquest
