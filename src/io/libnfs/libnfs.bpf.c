// Times the calls that processes make through libnfs.so.13, and sums them by owner and file. Observes only.
//
// A call passes three hooks: rpc_queue_pdu, the kernel's tcp_sendmsg, and rpc_process_pdu. Its xid pairs them.
#include <linux/ptrace.h>

#include "io/libnfs/messages.bpf.h"
#include "io/remote/tcp.bpf.h"

#include <bpf/bpf_tracing.h>

#ifdef __TARGET_ARCH_arm64
#define REGISTERS struct user_pt_regs
#else
#define REGISTERS struct pt_regs
#endif

struct socket___libnfs {
    struct sock* sk;
} KERNEL_TYPE;

// How libnfs.so.13 begins its rpc_pdu. Each call checks that against the message.
struct pdu_head {
    __u64 next;
    __u32 xid;
    __u64 direction;
    __u64 message;
};

enum { CALLERS = 4096, NAMING_CALLS = 256, QUICK_NS = 1000000 };

const volatile __u64 jiffy_ns;

// Whether a process has made a call, by its pid. It spares the others all work in tcp_sendmsg.
__u8 has_called[CALLERS];

// Each client's id above the number of its connection, until a send shows that to have another socket.
__u64 recent_connections[CALLERS];

// The calls whose replies the agent needs.
__u64 naming_calls[NAMING_CALLS];

static __always_inline __u64 call_id(__u32 wire_xid) {
    return (bpf_get_current_pid_tgid() & ~0xffffffffULL) | wire_xid;
}

static __always_inline __u32 client_id(__u64 context) {
    return mix(mix(0, context), bpf_get_current_pid_tgid() >> 32);
}

static __always_inline __u64 life_of(__u64 process) {
    return READ_AT(task_struct, process, start_time) + READ_AT(task_struct, process, self_exec_id);
}

__noinline int report(__u32 kind, __u64 call_or_client, __u32 program, __u64 message, __u64 bytes) {
    struct libnfs_event* event = bpf_ringbuf_reserve(&events, sizeof *event + LIBNFS_MESSAGE_BYTES, 0);
    if (!event)
        return 0;
    bytes = bytes < LIBNFS_MESSAGE_BYTES ? bytes : LIBNFS_MESSAGE_BYTES;
    *event = (struct libnfs_event){kind, call_or_client, bpf_ktime_get_ns(), call_or_client, program, bytes};
    bpf_probe_read_user(event + 1, bytes, (void*)message);
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    return 0;
}

__noinline __u32 connection_with_key(__u64 key) {
    bool is_new = false;
    return intern(libnfs.connection_keys, LIBNFS_CONNECTIONS, 1, key | 1, &is_new);
}

// One for each client and server. It outlasts a reconnection.
__noinline __u32 connection_on(__u32 client, __u64 socket) {
    struct tcp_endpoint endpoint;
    read_endpoint(&endpoint, socket);
    const __u64 server =
        *(__u32*)endpoint.server.ipv4 + mix(*(__u32*)(endpoint.server.ipv6 + 4), *(__u32*)(endpoint.server.ipv6 + 12));
    __u64 connection = connection_with_key(mix(mix(0, client), server));
    barrier_var(connection);
    connection %= LIBNFS_CONNECTIONS;
    if (connection)
        libnfs.connections[connection] = endpoint;
    recent_connections[client % CALLERS] = (__u64)client << 32 | connection;
    return connection;
}

__noinline __u32 connection_of(__u64 context) {
    const __u32 client = client_id(context);
    const __u64 recent = recent_connections[client % CALLERS];
    if (libnfs.times_sends && recent >> 32 == client && libnfs.connection_keys[recent % LIBNFS_CONNECTIONS] & 1)
        return recent;
    // An rpc_context begins with a magic number and its socket's descriptor.
    __u32 fd;
    bpf_probe_read_user(&fd, sizeof fd, (void*)context + 4);
    const struct fdtable* table = bpf_get_current_task_btf()->files->fdt;
    const __u64 file = fd < table->max_fds ? read_word(address_of(table->fd) + 8ULL * fd) : 0;
    return connection_on(client, (__u64)READ_AT(socket___libnfs, READ_AT(file, file, private_data), sk));
}

__noinline int keep_call(__u64 id, __u64 key, __u64 arguments, __u64 version_and_procedure, __u32 client) {
    const struct described call = describe_call(arguments, version_and_procedure, version_and_procedure >> 32 == 4);
    const __u64 file = call.handle ? file_with_hash(call.handle) : LIBNFS_NO_FILE;
    const __u32 bytes = call.bytes;
    key |= row_key(file << LIBNFS_FILE_SHIFT, 0, call.operation) | (bytes ? size_in_key(bytes) : 0);
    // A library that containers share may have been hooked twice.
    struct pending* pending = pending_at(slot_of(id)) ?: take_slot(id);
    if (!pending)
        return count_untimed(key, bytes);
    const struct task_struct* process = bpf_get_current_task_btf()->group_leader;
    const __u64 now = bpf_ktime_get_ns();
    *pending = (struct pending){.key = key,
                                .object = address_of(process),
                                .proof = process->start_time + process->self_exec_id,
                                .queued_ns = libnfs.times_sends ? 0 : now,
                                .issued_ns = UNKNOWN_NS,
                                .bytes = bytes,
                                .detail = client};
    *(volatile __u64*)&pending->began_ns = now;
    has_called[(id >> 32) % CALLERS] = true;
    return 0;
}

SEC("uprobe")
int queue_call(REGISTERS* registers) {
    if (!current_is_watched())
        return 0;
    struct pdu_head pdu;
    struct call_head head;
    bpf_probe_read_user(&pdu, sizeof pdu, (void*)PT_REGS_PARM2(registers));
    bpf_probe_read_user(&head, sizeof head, (void*)pdu.message);
    // As a server, libnfs queues replies, without an xid of their own.
    if (!pdu.xid)
        return 0;
    if (head.xid != bpf_htonl(pdu.xid) || head.rpc_version != bpf_htonl(2)) {
        // Over UDP, a call has no record mark. That matters only if it is to NFS.
        libnfs.not_understood |= head.mark != bpf_htonl(pdu.xid) || head.rpc_version == bpf_htonl(RPC_PROGRAM_NFS);
        return 0;
    }
    const __u64 id = call_id(head.xid);
    const __u64 arguments = arguments_of(pdu.message, &head);
    const __u32 program = bpf_ntohl(head.program);
    const __u32 procedure = bpf_ntohl(head.procedure);
    if (program == RPC_PROGRAM_MOUNT
            ? procedure == MOUNT_MNT
            : program == RPC_PROGRAM_NFS &&
                  (procedure == V3_LOOKUP || procedure == V3_CREATE || procedure == V3_MKDIR)) {
        naming_calls[mix(0, id) % NAMING_CALLS] = id;
        report(LIBNFS_EVENT_CALL, id, program, arguments, LIBNFS_MESSAGE_BYTES);
    }
    if (program != RPC_PROGRAM_NFS)
        return 0;
    const __u64 context = PT_REGS_PARM1(registers);
    keep_call(id, current_party(bpf_get_current_task_btf()) << KEY_PARTY | connection_of(context) % LIBNFS_CONNECTIONS,
              arguments, (__u64)bpf_ntohl(head.version) << 32 | procedure, client_id(context));
    return 0;
}

// libnfs writes each call with one send(), and more if the socket takes only a part.
SEC("fentry/tcp_sendmsg")
int send_call(__u64* arguments) {
    if (!has_called[(bpf_get_current_pid_tgid() >> 32) % CALLERS])
        return 0;
    const REGISTERS* registers = (void*)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u32 xid;
    bpf_probe_read_user(&xid, sizeof xid, (void*)PT_REGS_PARM2(registers) + 4);
    struct pending* pending = pending_at(slot_of(call_id(xid)));
    if (!pending)
        return 0;
    pending->issued_ns = pending->queued_ns = bpf_ktime_get_ns();
    const struct sock___tcp* socket = ARGUMENT(arguments, 0, const struct sock___tcp*);
    const struct tcp_endpoint* known = &libnfs.connections[pending->key % LIBNFS_CONNECTIONS];
    if (known->socket != address_of(socket) || known->source_port != socket->__sk_common.skc_num)
        pending->key = (pending->key & -(__u64)LIBNFS_CONNECTIONS) | connection_on(pending->detail, address_of(socket));
    return 0;
}

SEC("uprobe")
int process_reply(REGISTERS* registers) {
    if (!current_is_watched())
        return 0;
    const __u64 message = PT_REGS_PARM2(registers);
    const __u64 message_bytes = (__u32)PT_REGS_PARM3(registers);
    const __u64 head_bytes = __builtin_offsetof(struct reply, status);
    struct reply head = {};
    if (bpf_probe_read_user(&head, message_bytes < sizeof head ? message_bytes : sizeof head, (void*)message) ||
        head.direction != bpf_htonl(1))
        return 0;
    const __u64 id = call_id(head.xid);
    const bool is_refused = head.denial || head.verifier_bytes || head.refusal;
    if (naming_calls[mix(0, id) % NAMING_CALLS] == id && !is_refused)
        report(LIBNFS_EVENT_REPLY, id, 0, message + head_bytes, message_bytes - head_bytes);
    const __u32 slot = slot_of(id);
    struct pending* pending = pending_at(slot);
    if (!pending)
        return 0;
    const __u32 operation = pending->key >> KEY_OPERATION & 0x7f;
    const __u32 status = is_refused ? STATUS_IO_ERROR : bpf_ntohl(head.status);
    const __u32 bytes = pending->bytes && !status ? bytes_moved(head.results, operation) : 0;

    // A reply that lay in the socket while the process was busy has waited on this host. Quick ones are not worth a
    // look.
    const __u64 total_ns = bpf_ktime_get_ns() - pending->began_ns;
    const __u32 connection = pending->key % LIBNFS_CONNECTIONS;
    const __u64 socket = total_ns >= QUICK_NS ? libnfs.connections[connection].socket : 0;
    const __u64 unread_ns = socket ? ns_since_data(socket, jiffy_ns) : 0;
    libnfs.replies_end[connection] = socket ? READ_AT(tcp_sock___tcp, socket, copied_seq) : 0;
    const __u64 queue_ns =
        pending->issued_ns == UNKNOWN_NS ? UNKNOWN_NS : pending->issued_ns - pending->began_ns + unread_ns;
    count_request(pending->key | error_in_key(status), bytes, total_ns, queue_ns);
    free_slot(slot, pending);
    return 0;
}

static __always_inline void report_end(__u32 kind, REGISTERS* registers) {
    if (!current_is_watched())
        return;
    const __u32 client = client_id(PT_REGS_PARM1(registers));
    recent_connections[client % CALLERS] = 0;
    report(kind, client, 0, 0, 0);
}

SEC("uprobe")
int fail_calls(REGISTERS* registers) {
    report_end(LIBNFS_EVENT_FAILED, registers);
    return 0;
}

SEC("uprobe")
int cancel_calls(REGISTERS* registers) {
    report_end(LIBNFS_EVENT_CANCELLED, registers);
    return 0;
}

// libnfs says "command timed out" once for each call that it gives up.
SEC("uprobe")
int set_error(REGISTERS* registers) {
    __u64 text[2];
    bpf_probe_read_user(text, sizeof text, (void*)PT_REGS_PARM2(registers));
    if (text[0] == EIGHT_LETTERS('c', 'o', 'm', 'm', 'a', 'n', 'd', ' ') &&
        text[1] == EIGHT_LETTERS('t', 'i', 'm', 'e', 'd', ' ', 'o', 'u'))
        report_end(LIBNFS_EVENT_TIMED_OUT, registers);
    return 0;
}

// Its further arguments are the libnfs_event_kind that has ended the call, or zero, and the time of that.
SEC("raw_tp")
int settle(struct bpf_raw_tracepoint_args* context) {
    enum { STATUS_TIMED_OUT = 110 };
    const __u32 slot = context->args[0];
    const __u64 how = context->args[2];
    struct pending* pending = pending_at(slot);
    if (!pending || pending->began_ns != context->args[1])
        return true;
    if (!how && life_of(pending->object) == pending->proof && READ_AT(task_struct, pending->object, files))
        return false;
    if (how == LIBNFS_EVENT_FAILED || how == LIBNFS_EVENT_TIMED_OUT)
        count_request(pending->key | error_in_key(how == LIBNFS_EVENT_FAILED ? STATUS_IO_ERROR : STATUS_TIMED_OUT), 0,
                      context->args[3] - pending->began_ns, UNKNOWN_NS);
    free_slot(slot, pending);
    return true;
}

char LICENSE[] SEC("license") = "GPL";
