inquest_directory(clickhouse_store USES http store)
