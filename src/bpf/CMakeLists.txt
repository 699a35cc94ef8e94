inquest_folder(bpf_support USES base PACKAGES libbpf)
