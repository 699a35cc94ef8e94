inquest_directory(trace_capture USES bpf_support identity trace_account trace_graph trace_select)

# The names of this architecture's system calls, from the C library's headers.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -E -dM -include sys/syscall.h -x c++ /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "SYS_[a-z0-9_]+ __NR_" names "${macros}")
list(SORT names)
list(TRANSFORM names REPLACE "SYS_([a-z0-9_]+) __NR_" "{SYS_\\1, \"\\1\"},")
list(JOIN names "\n" entries)
file(CONFIGURE OUTPUT system_calls.inc CONTENT "${entries}\n")

# Those of 32-bit programs, where this architecture's headers have them.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -E -dM -include asm/unistd_32.h -x c++ /dev/null
                OUTPUT_VARIABLE macros ERROR_QUIET)
string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+" names "${macros}")
list(SORT names)
list(TRANSFORM names REPLACE "__NR_([a-z0-9_]+) ([0-9]+)" "{TRACE_32_BIT_CALL + \\2, \"\\1\"},")
list(JOIN names "\n" entries)
file(CONFIGURE OUTPUT system_calls_32.inc CONTENT "${entries}\n")
