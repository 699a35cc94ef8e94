inquest_folder(base USES fmt::fmt Threads::Threads PACKAGES libzstd)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS INQUEST_VERSION="${PROJECT_VERSION}")
