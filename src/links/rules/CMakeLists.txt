inquest_folder(links_rules USES alerting links_query)
