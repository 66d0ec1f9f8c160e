set(LINNET_GSTREAMER ${linnet_part_default} CACHE STRING "Build the GStreamer element: ON, OFF or AUTO")
if(LINNET_GSTREAMER AND NOT SKBUILD)
  # Unless it is pointed elsewhere, pkg-config would offer the build machine's libraries to a cross build.
  if(NOT CMAKE_CROSSCOMPILING OR DEFINED ENV{PKG_CONFIG_LIBDIR} OR DEFINED ENV{PKG_CONFIG_SYSROOT_DIR}
     OR NOT LINNET_GSTREAMER STREQUAL "AUTO")
    find_package(PkgConfig QUIET)
  endif()
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(GSTREAMER QUIET IMPORTED_TARGET gstreamer-base-1.0>=1.18 gstreamer-video-1.0 gstreamer-audio-1.0)
  endif()
  include(frontends/common/stand_alone.cmake)
  linnet_add_part(LINNET_GSTREAMER frontends/gstreamer GStreamer "pkg-config libgstreamer-plugins-base1.0-dev"
    GSTREAMER_FOUND)
endif()
