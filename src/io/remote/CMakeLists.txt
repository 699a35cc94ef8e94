inquest_directory(io_remote USES bpf_support io_model owner traffic_model)
