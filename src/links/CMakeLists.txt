inquest_directory(links USES flow_source links_rules module service_source snmp_source table usage TEST_USES sqlite_store)
