// Keeps what each living process was started as. Its arguments, its file and its parent may all have changed or gone
// by the time that it first uses the network or a file.
#include "bpf/confined.bpf.h"
#include "owner/cgroup.bpf.h"
#include "owner/command.bpf.h"

struct process_map processes SEC(".maps");

__noinline int current_has_node_channel(__u32 level) {
    return find_variable(level, EIGHT_LETTERS('N', 'O', 'D', 'E', '_', 'C', 'H', 'A'),
                         EIGHT_LETTERS('N', 'N', 'E', 'L', '_', 'F', 'D', '='), 8) != 0;
}

SEC("tp_btf/sched_process_exec")
int process_executed(void* ctx) {
    struct owner_scratch* scratch = current_is_watched() ? take_scratch() : NULL;
    if (!scratch) {
        return 0;
    }
    const struct task_struct* task = ARGUMENT(ctx, 0, struct task_struct*);
    struct program_record* program = &scratch->process.program;
    read_current_command(scratch->level);
    if (name_start(program) == LETTERS('n', 'o', 'd', 'e') && current_has_node_channel(scratch->level)) {
        own_command(program)->flags = COMMAND_HAS_NODE_CHANNEL;
    }
    // Until this exec, the process had its parent's record.
    const struct process_record* before =
        may_serve_parent(name_start(program)) ? find_process(&processes, task, 1) : NULL;
    const __u64 used = own_command(program)->bytes;
    if (before && used <= LAST_ARGUMENT_AT + ARGUMENT_BYTES) {
        bpf_probe_read_kernel(&program->lineage[used], LINEAGE_BYTES, before->program.lineage);
        zero_out(program->java_command, JAVA_COMMAND_BYTES);
    }
    const __u32 pid = task->tgid;
    if (bpf_map_update_elem(&processes, &pid, &scratch->process, BPF_ANY) < 0) {
        bpf_map_delete_elem(&processes, &pid);
    }
    unlock(&scratch->busy);
    // A job's first process need not use the network or a file.
    describe_current_cgroup();
    return 0;
}

SEC("tp_btf/sched_process_fork")
int process_forked(void* ctx) {
    if (!current_is_watched()) {
        return 0;
    }
    const struct task_struct* parent = ARGUMENT(ctx, 0, struct task_struct*);
    const struct task_struct* child = ARGUMENT(ctx, 1, struct task_struct*);
    const __u32 pid = child->tgid;
    if (child->pid != child->tgid || parent->flags & PF_KTHREAD) {
        return 0;
    }
    const struct process_record* known = find_process(&processes, parent, 0);
    struct owner_scratch* scratch = known ? NULL : take_scratch();
    if (scratch) {
        read_current_command(scratch->level);
        bpf_map_update_elem(&processes, &pid, &scratch->process, BPF_ANY);
        unlock(&scratch->busy);
    } else if (!known || bpf_map_update_elem(&processes, &pid, known, BPF_ANY) < 0) {
        return 0;
    }
    // The child does not run yet.
    struct process_record* copy = bpf_map_lookup_elem(&processes, &pid);
    if (copy) {
        copy->start_ticks = start_ticks_of(child);
        copy->exec_id = child->self_exec_id;
        if (name_start(&copy->program) == LETTERS('s', 's', 'h', 0)) {
            own_command(&copy->program)->flags |= COMMAND_IS_FORKED;
        }
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int thread_ended(void* ctx) {
    const struct task_struct* task = ARGUMENT(ctx, 0, struct task_struct*);
    if (current_is_watched() && BPF_CORE_READ((const struct task_struct___owner*)task, signal, live.counter) == 0) {
        const __u32 pid = task->tgid;
        bpf_map_delete_elem(&processes, &pid);
    }
    return 0;
}

char LICENSE[] SEC("license") = "GPL";
