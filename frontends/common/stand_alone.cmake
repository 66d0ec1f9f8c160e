include_guard(GLOBAL)

# A library that programs written for TFLite load. It holds a private copy of Linnet, and needs nothing of its host.
function(linnet_add_stand_alone_library name kind)
  set(common ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_library(${name} ${kind} ${ARGN} ${common}/stand_alone.c ${common}/tflite_abi.c)
  target_include_directories(${name} PRIVATE ${common})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE linnet_static)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden)
  # With nodelete, a host that unloads it too early does not pull the code from under live kernels and threads.
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
  if(NOT LINNET_SANITIZE)
    target_link_options(${name} PRIVATE LINKER:-z,defs)
  endif()
endfunction()
