// From Linux 7.0 on.
#include "calls.bpf.h"

extern bool bpf_session_is_return(void* context) __ksym;

static __always_inline bool is_return(void* context) {
    return bpf_session_is_return(context);
}
