// The latency buckets of format 1: eight to each power of two of nanoseconds, so a bucket's middle is within
// 6.25% of anything in it. Stored data depends on this. Valid C and C++, for use in BPF programs too.
#pragma once

enum { LATENCY_BUCKETS = 328 };  // The last one takes everything from 2.3 hours on.

static inline unsigned latency_bucket(unsigned long long ns) {
    if (ns < 8) {
        return (unsigned)ns;
    }
    if (ns >> 43) {
        return LATENCY_BUCKETS - 1;
    }
    // BPF has no instruction that counts leading zeros.
    unsigned shift = 0;
    for (unsigned step = 32; step > 0; step /= 2) {
        if (ns >> (shift + step) >= 8) {
            shift += step;
        }
    }
    return shift * 8 + (unsigned)(ns >> shift);
}
