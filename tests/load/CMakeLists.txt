lad_pytest(limits ${CMAKE_CURRENT_SOURCE_DIR}/test_limits.py)
lad_pytest(scale ${CMAKE_CURRENT_SOURCE_DIR}/test_scale.py)
