inquest_directory(trace_report USES trace_account trace_graph)
inquest_page(trace_report trace_page trace)
