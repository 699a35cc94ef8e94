inquest_directory(nfs USES bpf_support io_model module owner traffic_model)
