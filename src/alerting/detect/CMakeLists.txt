find_library(LIBCSV csv REQUIRED)
inquest_folder(detect USES model ${LIBCSV})
