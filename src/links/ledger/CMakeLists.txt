inquest_folder(ledger USES model)
