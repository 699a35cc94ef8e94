inquest_directory(daemon USES api clickhouse_store fleet metrics notify push retention)
