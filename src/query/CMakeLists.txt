inquest_folder(query USES model ledger)
