// What inquest and Debian 12's libraries use of glibc 2.32 to 2.36. On every system, the portable binary uses these.

#include <stddef.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

const char* errno_name(int number);

// Zero is always right: libstdc++ then counts references with atomic instructions.
char __libc_single_threaded = 0;

const char* strerrorname_np(int number) {
    return number == 0 ? "0" : errno_name(number);
}

int fsopen(const char* name, unsigned flags) {
    return syscall(SYS_fsopen, name, flags);
}

int fsconfig(int context, unsigned command, const char* key, const void* value, int auxiliary) {
    return syscall(SYS_fsconfig, context, command, key, value, auxiliary);
}

int fsmount(int context, unsigned flags, unsigned attributes) {
    return syscall(SYS_fsmount, context, flags, attributes);
}

unsigned arc4random(void) {
    unsigned value = 0;
    if (getentropy(&value, sizeof value) != 0) {
        __builtin_trap();
    }
    return value;
}
