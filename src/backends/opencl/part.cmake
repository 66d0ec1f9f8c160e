linnet_add_objects(linnet_opencl ${CMAKE_CURRENT_LIST_DIR}/absent.c)
