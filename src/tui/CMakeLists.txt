inquest_folder(tui USES module table PACKAGES ncursesw ALONE terminal.cpp)
