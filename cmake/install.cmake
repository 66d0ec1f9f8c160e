include(CMakePackageConfigHelpers)

install(TARGETS linnet linnet_static EXPORT linnet)
install(DIRECTORY include/linnet TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/linnet)
install(EXPORT linnet NAMESPACE linnet:: FILE linnet-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(linnet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/linnet-config.cmake ${PROJECT_BINARY_DIR}/linnet-config-version.cmake DESTINATION ${package_dir})

# Paths are relative to the .pc file, so that `cmake --install --prefix` and a moved tree both work.
set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${pc_dir} OUTPUT_VARIABLE pc_to_include)
configure_file(cmake/linnet.pc.in linnet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/linnet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
