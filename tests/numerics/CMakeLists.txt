lad_pytest(numerics ${CMAKE_CURRENT_SOURCE_DIR})
