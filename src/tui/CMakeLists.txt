inquest_folder(top USES table PACKAGES ncursesw ALONE terminal.cpp)
