# Gives the targets linnet::linnet (shared) and linnet::linnet_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/linnet-targets.cmake)
