inquest_directory(trace_select USES base)
inquest_embed(trace_select subsystem_table subsystems.txt)
# Unoptimised, sorting 60,000 functions into subsystems takes most of each test in the emulator.
target_compile_options(trace_select PRIVATE -O2)
