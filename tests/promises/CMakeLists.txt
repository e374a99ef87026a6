lad_pytest(promises ${CMAKE_CURRENT_SOURCE_DIR})
