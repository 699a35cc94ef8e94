// The fields of the kernel's types that the block probe reads. See bpf/task_types.bpf.h.
#pragma once

#include "bpf/task_types.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node___block {
    struct {
        struct {
            void* rb_node;
        } children;
    } dir;
};

struct kobject___block {
    struct kernfs_node___block* sd;
};

struct request_queue___block {
    const void* mq_ops;
};

struct gendisk___block {
    struct request_queue___block* queue;
};

struct block_device___block {
    struct gendisk___block* bd_disk;
    __u32 bd_dev;
    struct kobject___block* bd_holder_dir;
};

struct blkcg___block {
    struct cgroup_subsys_state css;
};

struct blkcg_gq___block {
    struct blkcg___block* blkcg;
};

struct page___block {
    void* mapping;
};

struct bio_vec___block {
    struct page___block* bv_page;
};

struct bio___block {
    struct bio___block* bi_next;
    struct block_device___block* bi_bdev;
    __u32 bi_opf;
    __u16 bi_flags;
    __u8 bi_status;
    struct {
        unsigned int bi_size;
    } bi_iter;
    void* bi_private;
    struct blkcg_gq___block* bi_blkg;
    struct bio_vec___block* bi_io_vec;
};

struct request___block {
    __u32 rq_flags;
    struct bio___block* bio;
    __u64 io_start_time_ns;
};

struct task_struct___block {
    struct bio_list* bio_list;
};

#pragma clang attribute pop

enum pageflags___block { PG_writeback___block };
