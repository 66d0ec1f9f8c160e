add_library(linnet_stb OBJECT stb.c)
target_include_directories(linnet_stb SYSTEM PUBLIC ${STB_INCLUDE_DIR})
# stb relies on arithmetic that wraps, and on unaligned loads.
target_compile_options(linnet_stb PRIVATE -O2 -w -fwrapv -fno-sanitize=undefined,float-cast-overflow)

add_executable(linnet_cli
  arguments.c bench.c console.c inputs.c job.c labels.c main.c npy.c picture.c profile.c run.c summary.c values.c)
target_compile_definitions(linnet_cli PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_include_directories(linnet_cli SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(linnet_cli PRIVATE linnet_static linnet_stb ${JANSSON_LIBRARY})
set_target_properties(linnet_cli PROPERTIES OUTPUT_NAME linnet RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SKBUILD)
  install(TARGETS linnet_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
else()
  install(TARGETS linnet_cli)
endif()
