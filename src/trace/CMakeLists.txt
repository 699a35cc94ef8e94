inquest_directory(trace USES trace_capture trace_report)
