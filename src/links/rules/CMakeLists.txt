inquest_directory(links_rules USES alerting links_query)
