cmake_minimum_required(VERSION 3.21)
project(linnet VERSION 0.1.0 DESCRIPTION "An inference runtime for .tflite models" LANGUAGES C)

# AUTO builds a part if what it needs is installed; ON makes it an error if that is missing.
if(PROJECT_IS_TOP_LEVEL)
  set(default AUTO)
else()
  set(default OFF)
endif()
set(LINNET_CLI ${default} CACHE STRING "Build the linnet command: ON, OFF or AUTO")
set(LINNET_PYTHON ${default} CACHE STRING "Build the Python package: ON, OFF or AUTO")
set(LINNET_TESTS ${default} CACHE STRING "Build the C tests: ON, OFF or AUTO")
option(LINNET_EXAMPLES "Build the C examples" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_WERROR "Treat compiler warnings as errors" OFF)
set(LINNET_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_options(-Wall -Wextra $<$<BOOL:${LINNET_WERROR}>:-Werror>)
if(LINNET_SANITIZE)
  add_compile_options(-fsanitize=${LINNET_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LINNET_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/parts.cmake)

add_subdirectory(src)
add_library(linnet::linnet ALIAS linnet)
add_library(linnet::linnet_static ALIAS linnet_static)

if(LINNET_CLI)
  find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
  find_path(JANSSON_INCLUDE_DIR jansson.h)
  # The static library if there is one, so that the command needs nothing installed where it runs.
  find_library(JANSSON_LIBRARY NAMES libjansson.a jansson)
  linnet_add_part(LINNET_CLI frontends/cli "stb and Jansson" "libstb-dev libjansson-dev"
    STB_INCLUDE_DIR JANSSON_INCLUDE_DIR JANSSON_LIBRARY)
endif()

if(LINNET_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  linnet_add_part(LINNET_PYTHON frontends/python "Python 3.11 or later with its headers" python3-dev Python_FOUND)
endif()

if(LINNET_EXAMPLES)
  add_executable(linnet_example examples/classify.c)
  target_link_libraries(linnet_example PRIVATE linnet::linnet)
  set_target_properties(linnet_example PROPERTIES OUTPUT_NAME classify)
endif()

if(LINNET_TESTS)
  enable_testing()
  find_path(CMOCKA_INCLUDE_DIR cmocka.h)
  find_library(CMOCKA_LIBRARY cmocka)
  linnet_add_part(LINNET_TESTS tests/c cmocka libcmocka-dev CMOCKA_INCLUDE_DIR CMOCKA_LIBRARY)
endif()

include(cmake/install.cmake)
