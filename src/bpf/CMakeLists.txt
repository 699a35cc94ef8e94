inquest_directory(bpf_support USES base PACKAGES libbpf)
