# What `cmake --install` puts beside the program.

# Each installation generates its files in a directory of its own, so that two can run at once.
install(CODE "string(RANDOM LENGTH 12 installation)")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated-\${installation}")

# The prefix may be chosen as late as the installation, and the units name the program by its whole path.
install(CODE "
  set(PROGRAM \"${CMAKE_INSTALL_BINDIR}/inquest\")
  cmake_path(ABSOLUTE_PATH PROGRAM BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  foreach(unit inquest-agent.service inquest-hub.service)
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/\${unit}.in\" \"${generated}/\${unit}\" @ONLY)
  endforeach()
  execute_process(COMMAND \"$<TARGET_FILE:inquest>\" reference man
                  OUTPUT_FILE \"${generated}/inquest.1\" COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND \"$<TARGET_FILE:inquest>\" reference bash
                  OUTPUT_FILE \"${generated}/inquest.bash\" COMMAND_ERROR_IS_FATAL ANY)
")

install(FILES ${generated}/inquest-agent.service ${generated}/inquest-hub.service
        DESTINATION lib/systemd/system)
install(FILES systemd/inquest.sysusers DESTINATION lib/sysusers.d RENAME inquest.conf)
install(FILES ${generated}/inquest.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/inquest.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME inquest)
install(CODE "file(REMOVE_RECURSE \"${generated}\")")

install(FILES inquest.toml DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(DIRECTORY container grafana kubernetes prometheus DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(FILES ../web/node_modules/uplot/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences RENAME uplot)
