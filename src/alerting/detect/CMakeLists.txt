find_library(LIBCSV csv REQUIRED)
inquest_directory(detect USES core prometheus ${LIBCSV})
