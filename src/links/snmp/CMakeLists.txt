inquest_directory(snmp_source USES links_model prometheus PACKAGES netsnmp ALONE session.cpp)
