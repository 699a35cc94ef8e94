#include "bpf/handles.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include <bpf/btf.h>
#include <fmt/core.h>

#include "base/log.h"
#include "bpf/options.h"

namespace inquest {

Error bpf_error(std::string_view attempt, int code) {
    const std::string advice = code == EPERM ? "run as root, or grant CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN"
                                             : "add --verbose to see the kernel's own explanation";
    // Its usual text, "Permission denied", would send root looking for a privilege.
    if (code == EACCES) {
        return Error(fmt::format("cannot {}: the kernel's verifier or a security module refuses it", attempt), advice);
    }
    return system_error(attempt, code, advice);
}

void route_libbpf_log() {
    libbpf_set_print([](libbpf_print_level level, const char* format, va_list arguments) {
        return is_verbose() && level != LIBBPF_DEBUG ? std::vfprintf(stderr, format, arguments) : 0;
    });
}

void make_pointer_functions_static(bpf_object* object) {
    const btf* types = bpf_object__btf(object);
    for (__u32 id = 1; id < btf__type_cnt(types); ++id) {
        const btf_type* function = btf__type_by_id(types, id);
        if (!btf_is_func(function) || btf_vlen(function) != BTF_FUNC_GLOBAL ||
            bpf_object__find_program_by_name(object, btf__name_by_offset(types, function->name_off)) != nullptr) {
            continue;
        }
        const btf_type* signature = btf__type_by_id(types, function->type);
        if (std::ranges::any_of(std::span(btf_params(signature), btf_vlen(signature)), [&](const btf_param& parameter) {
                return btf_is_ptr(btf__type_by_id(types, btf__resolve_type(types, parameter.type)));
            })) {
            // libbpf has no call for this. A function's `vlen` holds its linkage.
            const_cast<btf_type*>(function)->info = BTF_KIND_FUNC << 24 | BTF_FUNC_STATIC;
        }
    }
}

BpfLink attach(const bpf_program* program) {
    BpfLink link{bpf_program__attach(program)};
    if (!link) {
        const int code = errno;
        throw bpf_error(fmt::format("attach to {}", bpf_program__section_name(program)), code);
    }
    return link;
}

std::uint32_t run_once(const bpf_program* program, std::span<const __u64> arguments) {
    bpf_test_run_opts run{.sz = SIZE_UP_TO(bpf_test_run_opts, retval)};
    run.ctx_in = arguments.empty() ? nullptr : arguments.data();
    run.ctx_size_in = arguments.size_bytes();
    if (const int status = bpf_prog_test_run_opts(bpf_program__fd(program), &run); status < 0) {
        throw bpf_error(fmt::format("run the BPF program {}", bpf_program__name(program)), -status);
    }
    return run.retval;
}

std::uint64_t skipped_runs(int program_fd) {
    if (program_fd < 0) {
        return 0;
    }
    bpf_prog_info about{};
    // Without the padding at its end, which an older kernel wants to be zero.
    std::uint32_t size = SIZE_UP_TO(bpf_prog_info, recursion_misses);
    if (const int status = bpf_obj_get_info_by_fd(program_fd, &about, &size); status < 0) {
        throw bpf_error("read a BPF program's statistics", -status);
    }
    return about.recursion_misses;
}

void Unmap::operator()(void* start) const {
    ::munmap(start, bytes);
}

MappedArray<void> map_bytes(const bpf_map* array) {
    const std::size_t bytes = std::size_t{bpf_map__value_size(array)} * bpf_map__max_entries(array);
    void* const start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(array), 0);
    if (start == MAP_FAILED) {
        throw bpf_error("map the kernel's counts", errno);
    }
    return {start, Unmap{bytes}};
}

ProgramBarrier::ProgramBarrier() : inner_(bpf_map_create(BPF_MAP_TYPE_ARRAY, "barrier", 4, 4, 1, nullptr)) {
    if (inner_) {
        bpf_map_create_opts options{.sz = SIZE_UP_TO(bpf_map_create_opts, inner_map_fd),
                                    .inner_map_fd = static_cast<__u32>(inner_.get())};
        outer_ = Fd(bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "barrier", 4, 4, 1, &options));
    }
    if (!outer_) {
        throw bpf_error("create a BPF map", errno);
    }
}

void ProgramBarrier::wait() const {
    // The kernel waits for an RCU grace period after each update of a map of maps.
    const __u32 key = 0;
    const int value = inner_.get();
    if (const int status = bpf_map_update_elem(outer_.get(), &key, &value, BPF_ANY); status < 0) {
        throw bpf_error("wait for running BPF programs", -status);
    }
}

}  // namespace inquest
