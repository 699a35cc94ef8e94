// Times every bio from the device that its user opened, and sums them by owner. Observes only.
//
// What a stacking driver sends on to the devices below is not counted again. It tells only when the disk was given
// the request: a clone shares its original's vector of pages, so a request is found by that. One that has no
// such link, as an encrypted write, is timed under PARTY_NOT_COUNTED, for its disk's mean time.
#include "bpf/standby.bpf.h"
#include "io/block/block_abi.h"
#include "io/block/dirtiers.bpf.h"

enum { MOST_BIOS_A_REQUEST = 1024, ISSUE_BITS = 14, HAS_REACHED_A_QUEUE = 1 };
enum { REQ_OP_MASK = 0xff, REQ_IDLE = 1 << 15, BIO_CLONED_FLAG = 1 << 1 };

// RQF_FLUSH_SEQ.
const volatile __u32 in_flush_sequence;

// Set when a queue turns out not to note the time of issue itself. The agent then attaches issue_request.
__u32 lacks_issue_times;

__u32 has_throttled;

struct {
    __u64 request;
    __u64 ns;
} issues[1 << ISSUE_BITS];

static __always_inline __u64 operation_of(__u32 flags, __u32 bytes) {
    switch (flags & REQ_OP_MASK) {
        case 0: return BLOCK_READ;
        case 1: return bytes ? BLOCK_WRITE : BLOCK_FLUSH;
        case 2: return BLOCK_FLUSH;
        case 3:
        case 5: return BLOCK_DISCARD;
        case 7: return BLOCK_WRITE;  // An append to a zone.
        case 9: return BLOCK_ZERO;
        default: return BLOCK_OTHER;
    }
}

static __always_inline bool is_clone(const struct bio___block* bio) {
    return bio->bi_flags & BIO_CLONED_FLAG;
}

static __always_inline __u64 id_of(const struct bio___block* bio) {
    return (is_clone(bio) ? 0 : address_of(bio->bi_io_vec)) ?: address_of(bio);
}

static __always_inline struct pending* original_of(const struct bio___block* clone) {
    const __u64 vector = address_of(clone->bi_io_vec);
    return vector ? pending_at(slot_of(vector)) : NULL;
}

// By a stacking driver: sysfs lists it under `holders`.
static __always_inline bool is_held(const struct bio___block* bio) {
    return HAS(block_device___block, bd_holder_dir) && bio->bi_bdev->bd_holder_dir->sd->dir.children.rb_node;
}

// Where no task is known, the bio may still name its cgroup.
__noinline __u32 party_of_cgroup(__u64 bio, __u32 otherwise) {
    const struct cgroup* cgroup = READ_AT(bio___block, bio, bi_blkg, blkcg, css.cgroup);
    const struct cgroup* unified = READ_AT(task_struct, bpf_get_current_task(), cgroups, dfl_cgrp);
    if (!watches_whole_host)
        return PARTY_NOT_COUNTED;
    if (!BPF_CORE_READ(cgroup, level) ||
        READ_AT(cgroup___owner, cgroup, root) != READ_AT(cgroup___owner, unified, root))
        return otherwise;
    struct kernfs_node* node = BPF_CORE_READ(cgroup, kn);
    const __u64 id = BPF_CORE_READ(node, id);
    describe_cgroup(id, (__u64)node, false);
    return party_of(PROGRAM_UNKNOWN, id, UNKNOWN_UID);
}

static __always_inline __u64 party_behind(const struct bio___block* bio, const struct task_struct* task,
                                          __u64 operation) {
    // Only a direct write has REQ_IDLE.
    if (operation == BLOCK_WRITE && !(bio->bi_opf & REQ_IDLE)) {
        const __u32 dirtier = dirtier_behind(address_of(bio));
        if (dirtier != IS_NO_WRITEBACK)
            return dirtier != PARTY_UNKNOWN ? dirtier : party_of_cgroup(address_of(bio), PARTY_UNKNOWN);
    }
    if (task->flags & PF_KTHREAD)
        return is_loop_worker(task->flags) ? PARTY_NOT_COUNTED : party_of_cgroup(address_of(bio), PARTY_KERNEL);
    return current_is_watched() ? current_party(task) : PARTY_NOT_COUNTED;
}

static __always_inline void begin_bio(const struct bio___block* bio, bool is_throttled) {
    const struct task_struct* task = bpf_get_current_task_btf();
    const bool is_worker = task->flags & PF_KTHREAD;
    if (!is_worker && !current_is_watched())
        return;
    const __u64 id = id_of(bio);
    // Only a bio that was throttled, or whose end was missed, has a slot already. The latter can wait for `settle`.
    if (is_throttled)
        has_throttled = true;
    struct pending* pending =
        has_throttled || tally.pending_ids[spread(id, PENDING_BITS)] ? pending_at(slot_of(id)) : NULL;
    if (pending && pending->object == address_of(bio) && pending->proof == address_of(bio->bi_private) &&
        (is_throttled || pending->held_ns == UNKNOWN_NS)) {
        if (!is_throttled) {
            pending->queued_ns = bpf_ktime_get_ns();
            pending->held_ns = pending->queued_ns - pending->began_ns;
        }
        return;
    }
    const bool is_lower =
        (is_worker || is_clone(bio) || ((const struct task_struct___block*)task)->bio_list) && is_held(bio);
    struct pending* original = is_lower && is_clone(bio) ? original_of(bio) : NULL;
    if (original) {
        if (!original->detail && bio->bi_bdev->bd_disk->queue->mq_ops) {
            original->detail = HAS_REACHED_A_QUEUE;
            original->queued_ns = bpf_ktime_get_ns();
        }
        return;
    }
    __u32 bytes = bio->bi_iter.bi_size;
    const __u64 operation = operation_of(bio->bi_opf, bytes);
    const __u64 party = is_lower ? PARTY_NOT_COUNTED : party_behind(bio, task, operation) % PARTIES;
    if (party == PARTY_NOT_COUNTED && (!is_lower || operation > BLOCK_WRITE || is_throttled || !watches_whole_host))
        return;
    bytes = operation <= BLOCK_WRITE ? bytes : 0;
    const __u64 key = row_key(bio->bi_bdev->bd_dev, party, operation) | (bytes ? size_in_key(bytes) : 0);
    if (pending)
        count_untimed(pending->key, pending->bytes);
    else
        pending = take_slot(id);
    if (!pending) {
        if (!is_throttled)
            count_untimed(key, bytes);
        return;
    }
    const __u64 now = bpf_ktime_get_ns();
    pending->key = key;
    pending->object = address_of(bio);
    pending->proof = address_of(bio->bi_private);
    pending->held_ns = is_throttled ? UNKNOWN_NS : 0;
    pending->queued_ns = is_throttled ? 0 : now;
    pending->issued_ns = 0;
    pending->bytes = bytes;
    pending->detail = 0;
    *(volatile __u64*)&pending->began_ns = now;
}

PROGRAM_WITH_STANDBYS(queue_bio, "tp_btf/block_bio_queue") {
    begin_bio(ARGUMENT(arguments, 0, const struct bio___block*), false);
}

// Only the bios of a cgroup with io.max come here. They pass block_bio_queue afterwards, perhaps in a worker.
SEC("fentry/__blk_throtl_bio")
int throttle_bio(__u64* arguments) {
    const struct bio___block* bio = ARGUMENT(arguments, 0, const struct bio___block*);
    // The rest of a bio that was split comes again, from within the block layer.
    if (bio && !((const struct task_struct___block*)bpf_get_current_task_btf())->bio_list)
        begin_bio(bio, true);
    return 0;
}

// `issued_ns` is zero if it was not followed into a queue, and UNKNOWN_NS if one did that kept no time.
__noinline int end_bio(__u64 id, __u64 bio, __u64 issued_ns, __u32 status) {
    const __u32 slot = slot_of(id);
    struct pending* pending = pending_at(slot);
    if (!pending || pending->object != bio)
        return false;
    issued_ns = issued_ns > pending->issued_ns ? issued_ns : pending->issued_ns;
    const __u64 queued_ns = pending->queued_ns;
    const __u64 queue_ns =
        issued_ns == UNKNOWN_NS || pending->held_ns == UNKNOWN_NS || (!issued_ns && pending->bytes && !status)
            ? UNKNOWN_NS
            : pending->held_ns + (issued_ns > queued_ns ? issued_ns - queued_ns : 0);
    // A request that must not wait is refused when it would, and is then made again.
    if (status != BLOCK_STATUS_AGAIN)
        count_request(pending->key | (__u64)(status & 0x7f) << KEY_ERROR, status ? 0 : pending->bytes,
                      bpf_ktime_get_ns() - pending->began_ns, queue_ns);
    free_slot(slot, pending);
    return true;
}

__noinline int note_issue(__u64 vector, __u64 issued_ns) {
    struct pending* original = vector ? pending_at(slot_of(vector)) : NULL;
    if (original && issued_ns > original->issued_ns)
        original->issued_ns = issued_ns;
    return 0;
}

SEC("tp_btf/block_rq_issue")
int issue_request(__u64* arguments) {
    const __u64 request = address_of(ARGUMENT(arguments, 0, void*));
    issues[spread(request, ISSUE_BITS)].ns = bpf_ktime_get_ns();
    issues[spread(request, ISSUE_BITS)].request = request;
    return 0;
}

__noinline __u64 noted_issue_time(__u64 request) {
    lacks_issue_times = true;
    const __u64 index = spread(request, ISSUE_BITS);
    return issues[index].request == request ? issues[index].ns : UNKNOWN_NS;
}

// For the bios that were merged behind the first. Returns the bytes that are left for those behind this one.
__noinline __u32 end_merged_bio(__u64 bio, __u32 bytes_left, __u64 issued_ns, __u32 status) {
    const __u32 bytes = READ_AT(bio___block, bio, bi_iter.bi_size);
    const __u64 vector = (__u64)READ_AT(bio___block, bio, bi_io_vec);
    const bool is_cloned = READ_AT(bio___block, bio, bi_flags) & BIO_CLONED_FLAG;
    if (bytes > bytes_left)
        return 0;
    if (!end_bio(is_cloned || !vector ? bio : vector, bio, issued_ns, status ?: READ_AT(bio___block, bio, bi_status)) &&
        is_cloned)
        note_issue(vector, issued_ns);
    return bytes_left - bytes;
}

__noinline int end_merged_bios(__u64 bio, __u32 bytes_left, __u64 issued_ns, __u32 status) {
#pragma nounroll
    for (int count = 0; count < MOST_BIOS_A_REQUEST && bio && bytes_left; count++) {
        bytes_left = end_merged_bio(bio, bytes_left, issued_ns, status);
        bio = (__u64)READ_AT(bio___block, bio, bi_next);
    }
    return 0;
}

static __always_inline void handle_end_request(__u64* arguments) {
    const struct request___block* request = ARGUMENT(arguments, 0, const struct request___block*);
    const __u32 bytes = arguments[2];
    const struct bio___block* bio = request->bio;
    // A write that a flush follows comes here again after that flush, without bytes.
    if (!bio || request->rq_flags & in_flush_sequence || bio->bi_iter.bi_size > bytes)
        return;
    // Before Linux 5.16, it is a negative errno.
    const __u32 status = (__u32)arguments[1] < 256 ? arguments[1] : BLOCK_STATUS_IO_ERROR;
    const __u64 issued_ns = !bytes || status ? 0 : request->io_start_time_ns ?: noted_issue_time(address_of(request));
    if (!end_bio(id_of(bio), address_of(bio), issued_ns, status ?: bio->bi_status) && is_clone(bio))
        note_issue(address_of(bio->bi_io_vec), issued_ns);
    if (bio->bi_next)
        end_merged_bios(address_of(bio->bi_next), bytes - bio->bi_iter.bi_size, issued_ns, status);
}

static __always_inline void handle_end_stacked(__u64* arguments) {
    const struct bio___block* bio = ARGUMENT(arguments, 1, const struct bio___block*);
    // NVMe's multipath announces the end under its own queue, before the bio has its status.
    if (address_of(ARGUMENT(arguments, 0, void*)) == address_of(bio->bi_bdev->bd_disk->queue))
        end_bio(id_of(bio), address_of(bio), 0, bio->bi_status);
}

// These two may run in an interrupt. They do nothing for a bio that has ended, so a standby is a plain copy.
#define PROGRAM_AND_COPY(name, section)                  \
    SEC(section) int name(__u64* arguments) {            \
        handle_##name(arguments);                        \
        return 0;                                        \
    }                                                    \
    SEC(section) int standby1_##name(__u64* arguments) { \
        handle_##name(arguments);                        \
        return 0;                                        \
    }

PROGRAM_AND_COPY(end_request, "tp_btf/block_rq_complete")
PROGRAM_AND_COPY(end_stacked, "tp_btf/block_bio_complete")

// The kernel skips a program that an interrupt finds running, so an end can be missed. A bio gives up its cgroup there.
SEC("raw_tp")
int settle(struct bpf_raw_tracepoint_args* context) {
    const __u32 slot = context->args[0];
    struct pending* pending = pending_at(slot);
    if (!pending)
        return false;
    const bool exists = READ_AT(bio___block, pending->object, bi_blkg) &&
                        (__u64)READ_AT(bio___block, pending->object, bi_private) == pending->proof;
    if (*(volatile __u64*)&pending->began_ns != context->args[1])
        return true;
    if (exists)
        return false;
    count_untimed(pending->key, pending->bytes);
    free_slot(slot, pending);
    return true;
}

char LICENSE[] SEC("license") = "GPL";
