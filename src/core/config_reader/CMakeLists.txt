inquest_folder(config USES model PACKAGES tomlplusplus ALONE section.cpp)
