// Linux 6.10 to 6.19.
#include "calls.bpf.h"

extern bool bpf_session_is_return(void) __ksym;

static __always_inline bool is_return(void* context) {
    return bpf_session_is_return();
}
