# What is installed beside the programs: manual pages, completion, units and the configuration.

# lad_manual(PAGE SECTION COMPONENT SOURCE): SOURCE is the program or file that the page is filled from.
function(lad_manual page section component source)
    set(template ${CMAKE_CURRENT_SOURCE_DIR}/man/${page}.${section}.in)
    set(render ${CMAKE_CURRENT_SOURCE_DIR}/man/render)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${page}.${section}.gz)
    add_custom_command(OUTPUT ${output} COMMAND ${render} ${template} ${source} ${PROJECT_VERSION} ${output}
        DEPENDS ${render} ${template} ${source} VERBATIM)
    add_custom_target(manual_${page} ALL DEPENDS ${output})
    install(FILES ${output} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

lad_manual(linalg 1 command $<TARGET_FILE:linalg>)
install(FILES linalg.bash RENAME linalg DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
    COMPONENT command)

if(TARGET linalgd)
    set(configuration ${PROJECT_SOURCE_DIR}/config/linalgd.ini)
    lad_manual(linalgd 8 daemon $<TARGET_FILE:linalgd>)
    lad_manual(linalgd.ini 5 daemon ${configuration})
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC COMPONENT daemon)
    install(FILES ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC COMPONENT daemon)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/config/ DESTINATION ${CMAKE_INSTALL_DATADIR}/linalgd COMPONENT daemon)
    # Only the package writes to /etc.
    install(FILES ${configuration} DESTINATION /etc/linalgd COMPONENT configuration EXCLUDE_FROM_ALL)
    # systemd looks in lib, whatever the folder for libraries is.
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/systemd/system ${PROJECT_SOURCE_DIR}/systemd/user
        DESTINATION lib/systemd COMPONENT daemon)
    install(FILES ${PROJECT_SOURCE_DIR}/systemd/linalgd.sysusers RENAME linalgd.conf DESTINATION lib/sysusers.d
        COMPONENT daemon)
endif()

include(Debian.cmake)
