inquest_folder(snmp_source USES exposition PACKAGES netsnmp ALONE session.cpp)
