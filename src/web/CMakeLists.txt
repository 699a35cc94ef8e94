inquest_directory(web USES http slo table)

set(page_directory ${PROJECT_SOURCE_DIR}/web)
set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${page_directory}/src/*)
add_custom_command(
  OUTPUT ${page}
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-npm web
  COMMAND node ${page_directory}/bundle.js ${page}
  DEPENDS ${page_sources} ${page_directory}/index.html ${page_directory}/bundle.js ${page_directory}/package-lock.json
  COMMENT "Bundling the page")
inquest_embed(web page_html ${page})
