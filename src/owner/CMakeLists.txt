inquest_folder(owner USES bpf_support identity core)
