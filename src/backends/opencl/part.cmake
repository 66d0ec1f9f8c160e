# The OpenCL backend. Building it takes only the Khronos headers, since the driver is opened at run time.
set(LINNET_OPENCL AUTO CACHE STRING "Build the OpenCL backend: ON, OFF or AUTO")
if(LINNET_OPENCL)
  # The headers are the same for every architecture, so a cross build may take the host's.
  find_path(OPENCL_HEADER_DIR cl.h PATH_SUFFIXES CL HINTS /usr/include CMAKE_FIND_ROOT_PATH_BOTH)
  linnet_add_part(LINNET_OPENCL backends/opencl "the Khronos OpenCL headers" opencl-c-headers OPENCL_HEADER_DIR)
endif()
if(NOT TARGET linnet_opencl)
  linnet_add_objects(linnet_no_opencl ${CMAKE_CURRENT_LIST_DIR}/absent.c)
endif()
