# The examples are compiled and run as a reader would, which is without a sanitizer.
if(NOT LINALGD_SANITIZE)
    lad_pytest(manual ${CMAKE_CURRENT_SOURCE_DIR})
endif()
