# What `cmake --install` and `cpack` put where. Nothing installed names the prefix, so it can be
# chosen at install time, and the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

target_include_directories(caucus INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/host/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(TARGETS caucus_cli)
install(TARGETS caucus EXPORT caucus)
install(FILES host/include/caucus.h TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/caucus)
install(EXPORT caucus NAMESPACE caucus:: FILE caucus-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(caucus-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/caucus-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/caucus.pc.in caucus.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/caucus.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The binary describes itself, so these cannot drift from it.
add_custom_command(OUTPUT caucus.1 caucus.bash
  COMMAND caucus_cli manual > caucus.1
  COMMAND caucus_cli completion > caucus.bash
  DEPENDS caucus_cli)
add_custom_target(caucus_help ALL DEPENDS caucus.1 caucus.bash)
install(FILES ${PROJECT_BINARY_DIR}/caucus.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/caucus.bash RENAME caucus
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

install(DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/ DESTINATION lib/systemd/system
  FILES_MATCHING PATTERN *.service)
install(TARGETS caucus_testing DESTINATION lib/lua/5.4/caucus) # lua5.4 looks in lib, not in LIBDIR
install(DIRECTORY scripts/agents scripts/annotations DESTINATION ${CMAKE_INSTALL_DATADIR}/caucus)
install(DIRECTORY docs examples TYPE DOC PATTERN build EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Caucus project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
  "Runs agents, written in Lua, that take part in elections. Includes the\ncommand, the voting service, and the C library with its header.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "redis-server, nats-server")
include(CPack)
