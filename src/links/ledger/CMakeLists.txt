inquest_directory(ledger USES links_model traffic_model)
