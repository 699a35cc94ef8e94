inquest_folder(clickhouse_store USES http store)
