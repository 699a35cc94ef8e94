inquest_directory(config_reader USES core PACKAGES tomlplusplus ALONE section.cpp)
