add_library(linnet_python MODULE native/describe.c native/module.c native/session.c native/tensors.c)
target_link_libraries(linnet_python PRIVATE linnet_static Python::Module)
# The stable ABI: one build serves Python 3.11 and everything after it.
target_compile_definitions(linnet_python PRIVATE Py_LIMITED_API=0x030B0000)
# Its copy of the library stays private, so that it cannot clash with a liblinnet.so in the same process.
target_link_options(linnet_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

# Links to the sources make <build>/python an importable package.
set(package ${PROJECT_BINARY_DIR}/python/linnet)
set_target_properties(linnet_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS linnet/*.py linnet/*.pyi linnet/py.typed)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC COPY_ON_ERROR)
endforeach()

if(SKBUILD)
  install(TARGETS linnet_python DESTINATION linnet COMPONENT wheel)
endif()
