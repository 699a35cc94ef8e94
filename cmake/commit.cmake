# Writes OUTPUT, a source file that names the commit of SOURCE_DIR. An unchanged file keeps its time.

# `git archive` fills this in (see .gitattributes).
set(hash "$Format:%H$")
set(suffix "")
if(NOT hash MATCHES "^[0-9a-f]+$" AND EXISTS ${SOURCE_DIR}/.git)
  set(git git --no-optional-locks -C ${SOURCE_DIR})
  execute_process(COMMAND ${git} rev-parse HEAD OUTPUT_VARIABLE hash OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${git} status --porcelain --untracked-files=no OUTPUT_VARIABLE changes)
  if(NOT changes STREQUAL "")
    set(suffix -dirty)
  endif()
endif()

set(commit unknown)
if(hash MATCHES "^[0-9a-f]+$")
  string(SUBSTRING ${hash} 0 7 commit)
  string(APPEND commit "${suffix}")
endif()

file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[#include "base/version.h"

std::string_view inquest::commit() {
    return "@commit@";
}
]] @ONLY)
