# Adds an optional part of the project if all the variables named after `packages` are true. Otherwise says what to
# install: as a remark if `switch` is AUTO, else as an error.
function(linnet_add_part switch folder needs packages)
  foreach(found ${ARGN})
    if(NOT ${found})
      set(advice "${folder} needs ${needs}. On Debian or Ubuntu: sudo apt-get install ${packages}")
      if(NOT "${${switch}}" STREQUAL "AUTO")
        message(FATAL_ERROR "${advice}\nTo build without it, set ${switch}=OFF "
          "(with pip: --config-settings cmake.define.${switch}=OFF).")
      endif()
      message(STATUS "Left out: ${advice}")
      return()
    endif()
  endforeach()
  add_subdirectory(${folder})
endfunction()
