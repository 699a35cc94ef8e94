inquest_directory(core USES base)
