inquest_folder(nfs USES bpf_support io_model module owner traffic_model)
