inquest_directory(trace_account USES base)
# Unoptimised, this cannot keep up with the kernel, and tests would measure the losses.
target_compile_options(trace_account PRIVATE -O2)
