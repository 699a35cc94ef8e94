inquest_folder(config_reader USES core PACKAGES tomlplusplus ALONE section.cpp)
