# The libraries for TFLite programs are tested from outside, as shared objects.
set(common ${PROJECT_SOURCE_DIR}/frontends/common)

function(linnet_add_host_test name)
  add_executable(${name} ${name}.c ${ARGN})
  target_include_directories(${name} PRIVATE ${common})
  target_link_libraries(${name} PRIVATE linnet_test_base)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

if(TARGET linnet_delegate)
  linnet_add_host_test(test_delegate mock_host.c)
  target_link_libraries(test_delegate PRIVATE linnet_stand_alone)
  target_compile_definitions(test_delegate PRIVATE LINNET_DELEGATE_PATH="$<TARGET_FILE:linnet_delegate>")
  add_dependencies(test_delegate linnet_delegate)
endif()

if(TARGET linnet_tflite_c)
  linnet_add_host_test(test_tflite_c)
  target_include_directories(test_tflite_c PRIVATE ${PROJECT_SOURCE_DIR}/frontends/tflite_c)
  target_compile_definitions(test_tflite_c PRIVATE LINNET_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
  target_link_libraries(test_tflite_c PRIVATE linnet_tflite_c)
endif()
