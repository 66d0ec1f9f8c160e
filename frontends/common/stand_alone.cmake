include_guard(GLOBAL)

add_library(linnet_stand_alone OBJECT ${CMAKE_CURRENT_LIST_DIR}/errors.c ${CMAKE_CURRENT_LIST_DIR}/setting_list.c
  ${CMAKE_CURRENT_LIST_DIR}/stand_alone.c ${CMAKE_CURRENT_LIST_DIR}/tflite_abi.c)
target_include_directories(linnet_stand_alone PUBLIC ${CMAKE_CURRENT_LIST_DIR})
target_compile_definitions(linnet_stand_alone PUBLIC _GNU_SOURCE)
target_link_libraries(linnet_stand_alone PUBLIC linnet_static)
set_target_properties(linnet_stand_alone PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)

# A library that programs written for TFLite load. It holds a private copy of Linnet, and needs nothing of its host.
function(linnet_add_stand_alone_library name kind)
  add_library(${name} ${kind} ${ARGN})
  target_link_libraries(${name} PRIVATE linnet_stand_alone)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden)
  # With nodelete, a host that unloads it too early does not pull the code from under live kernels and threads.
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
  if(NOT LINNET_SANITIZE)
    target_link_options(${name} PRIVATE LINKER:-z,defs)
  endif()
endfunction()
