set(LINNET_CLI ${linnet_part_default} CACHE STRING "Build the linnet command: ON, OFF or AUTO")
if(LINNET_CLI)
  find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
  include(${CMAKE_CURRENT_LIST_DIR}/../common/jansson.cmake)
  linnet_add_part(LINNET_CLI frontends/cli "stb and Jansson" "libstb-dev libjansson-dev"
    STB_INCLUDE_DIR JANSSON_INCLUDE_DIR JANSSON_LIBRARY)
endif()
