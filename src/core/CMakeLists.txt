inquest_folder(core USES base)
