inquest_folder(ledger USES links_model traffic_model)
