// Stands for the libraries that LEFT_OUT in the Makefile names.

#include <stdio.h>
#include <stdlib.h>

void left_out(void) {
    fputs("error: a bug: inquest called a library that its packaged binary leaves out\n", stderr);
    abort();
}

// libcurl starts libssh2 whatever the protocols that it may use.
int libssh2_init(int flags) {
    (void)flags;
    return 0;
}
