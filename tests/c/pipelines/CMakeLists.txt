# The Python tests run these, with models that they write.
if(TARGET gstlinnet)
  pkg_check_modules(GSTREAMER_CHECK REQUIRED QUIET IMPORTED_TARGET gstreamer-check-1.0)
  add_executable(gstreamer_scenarios gstreamer_scenarios.c)
  target_link_libraries(gstreamer_scenarios PRIVATE linnet_test_base PkgConfig::GSTREAMER PkgConfig::GSTREAMER_CHECK)

  add_executable(gstreamer_overhead EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/gstreamer.c)
  target_link_libraries(gstreamer_overhead PRIVATE linnet_static PkgConfig::GSTREAMER PkgConfig::GSTREAMER_CHECK)
endif()

add_library(nnstreamer-single SHARED nnstreamer_stand_in.c)
