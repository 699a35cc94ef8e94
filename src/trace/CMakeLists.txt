inquest_folder(trace USES trace_capture trace_report)
