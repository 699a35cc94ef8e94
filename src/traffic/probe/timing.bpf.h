// Times TCP's round trip, and how long data waits to be sent. Both look at one segment in each jiffy at most.
//
// The kernel's own estimates include the time for which a receiver delays its acknowledgement, which is the server's
// time for a small request. A handshake is answered at once, and so are two full segments.
#pragma once

#include "traffic/probe/sockets.bpf.h"

// Whether the receiver's window has held the connection back since the last call.
static __always_inline bool was_at_window(struct timing* timing, const struct tcp_sock* tcp) {
    enum { RWND_LIMITED = 2 };
    if (!bpf_core_field_exists(struct tcp_sock, chrono_stat) || !bpf_core_field_exists(struct tcp_sock, chrono_type)) {
        return false;
    }
    const __u32 before = timing->jiffies_at_window;
    timing->jiffies_at_window = BPF_CORE_READ(tcp, chrono_stat[RWND_LIMITED - 1]);
    return timing->jiffies_at_window != before || BPF_CORE_READ_BITFIELD_PROBED(tcp, chrono_type) == RWND_LIMITED;
}

static __always_inline bool timing_is_due(const struct socket_state* state) {
    return state->timing.checked_jiffy != (__u32)bpf_jiffies64();
}

__noinline int time_segment(struct socket_state* state, __u64 sk, __u32 sequence, __u32 is_prompt) {
    if (!state || !timing_is_due(state)) {
        return 0;
    }
    const struct tcp_sock* tcp = (const void*)sk;
    struct timing* timing = &state->timing;
    const __u64 now_ns = bpf_ktime_get_ns();
    // A receiver that has no room may also hold its acknowledgements back.
    const bool is_receiver_slow = was_at_window(timing, tcp);
    if (timing->checked_ns && !is_receiver_slow &&
        (__s32)(timing->written_sequence - BPF_CORE_READ(tcp, snd_nxt)) > 0) {
        add_counts(place(epoch & 1, WAITED, state->dscp[SENT]), &state->key, (now_ns - timing->checked_ns) / 1000, 0,
                   0);
    }
    timing->checked_ns = now_ns;
    timing->checked_jiffy = bpf_jiffies64();
    timing->written_sequence = BPF_CORE_READ(tcp, write_seq);
    is_prompt = is_prompt && !is_receiver_slow;
    if (!timing->sent_ns || (is_prompt && !timing->is_prompt)) {
        timing->sequence = sequence;
        timing->is_prompt = is_prompt;
        timing->sent_ns = now_ns;
    }
    return 0;
}

static __always_inline bool ends_round_trip(const struct socket_state* state, const struct packet* packet) {
    return state->timing.sent_ns && packet->tcp_flags & TCP_ACK &&
           (__s32)(packet->acknowledged - state->timing.sequence) > 0;
}

// A segment whose acknowledgement may have been delayed counts only if it came as soon as a prompt one.
__noinline int count_round_trip(struct socket_state* state) {
    if (!state) {
        return 0;
    }
    struct timing* timing = &state->timing;
    const __u64 sent_ns = timing->sent_ns;
    const __u32 rtt_us = (bpf_ktime_get_ns() - sent_ns) / 1000 + 1;
    timing->sent_ns = 0;
    if (sent_ns && (timing->is_prompt || rtt_us <= timing->floor_us + timing->floor_us / 16)) {
        timing->floor_us = timing->floor_us && timing->floor_us < rtt_us ? timing->floor_us : rtt_us;
        add_counts(place(epoch & 1, ROUND_TRIP, state->dscp[SENT]), &state->key, rtt_us, rtt_us - timing->floor_us, 0);
    }
    return 0;
}
