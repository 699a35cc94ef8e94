inquest_directory(trace_capture USES bpf_support identity trace_graph trace_select)

# The names of this architecture's system calls, from the C library's headers.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -E -dM -include sys/syscall.h -x c++ /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "SYS_[a-z0-9_]+ __NR_" names "${macros}")
list(SORT names)
list(TRANSFORM names REPLACE "SYS_([a-z0-9_]+) __NR_" "{SYS_\\1, \"\\1\"},")
list(JOIN names "\n" entries)
file(CONFIGURE OUTPUT system_calls.inc CONTENT "${entries}\n")
