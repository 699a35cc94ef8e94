inquest_directory(tui USES module table PACKAGES ncursesw ALONE terminal.cpp)
