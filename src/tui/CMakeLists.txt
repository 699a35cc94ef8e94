inquest_directory(tui USES module table PACKAGES ncursesw ALONE terminal.cpp)
if(INQUEST_TESTS)
  # ncurses asks for another _XOPEN_SOURCE than the precompiled headers have.
  set_target_properties(tui_test PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
