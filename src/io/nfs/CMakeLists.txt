inquest_folder(nfs_source USES bpf_support model owner)
