find_library(LIBCSV csv REQUIRED)
inquest_folder(detect USES core ${LIBCSV})
