inquest_directory(links USES links_rules module service_source snmp_source table)
