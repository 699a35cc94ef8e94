inquest_folder(query USES detect ledger model)
