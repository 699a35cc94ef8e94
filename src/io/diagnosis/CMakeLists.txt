inquest_directory(io_diagnosis USES io_model)
