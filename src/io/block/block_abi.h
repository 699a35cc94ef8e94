// What block.bpf.c puts into a row's key. The place is the kernel's dev_t, and the error a blk_status_t. Valid C and
// C++.
#pragma once

enum block_operation { BLOCK_READ, BLOCK_WRITE, BLOCK_FLUSH, BLOCK_DISCARD, BLOCK_ZERO, BLOCK_OTHER };

enum { BLOCK_MINOR_BITS = 20, BLOCK_STATUS_IO_ERROR = 10, BLOCK_STATUS_AGAIN = 12 };
