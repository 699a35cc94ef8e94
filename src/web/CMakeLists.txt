inquest_folder(web USES http slo table)

set(page_folder ${PROJECT_SOURCE_DIR}/web)
set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${page_folder}/src/*)
add_custom_command(
  OUTPUT ${page}
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-npm web
  COMMAND node ${page_folder}/bundle.js ${page}
  DEPENDS ${page_sources} ${page_folder}/index.html ${page_folder}/bundle.js ${page_folder}/package-lock.json
  COMMENT "Bundling the page")
inquest_embed(web page_html ${page})
