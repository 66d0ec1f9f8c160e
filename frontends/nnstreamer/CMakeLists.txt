linnet_add_stand_alone_library(nnstreamer_filter_linnet MODULE
  filter.c registration.c settings.c sharing.c stream_runner.c ../common/nns_tensors.c)
set_target_properties(nnstreamer_filter_linnet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/nnstreamer)
install(TARGETS nnstreamer_filter_linnet DESTINATION ${CMAKE_INSTALL_LIBDIR}/nnstreamer/filters)
