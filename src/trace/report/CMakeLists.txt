inquest_directory(trace_report USES trace_graph)
inquest_embed(trace_report trace_page page.html)
inquest_embed(trace_report trace_style page.css)
inquest_embed(trace_report trace_script page.js)
