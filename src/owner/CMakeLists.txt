inquest_directory(owner USES bpf_support identity core)
