# What the toolchain files share: they cross-compile with Debian's GCC for `triplet`, and run the results under `qemu`.
set(CMAKE_SYSTEM_NAME Linux)
if(NOT CMAKE_C_COMPILER)
  set(CMAKE_C_COMPILER ${triplet}-gcc)
endif()
set(CMAKE_C_COMPILER_TARGET ${triplet}) # For -DCMAKE_C_COMPILER=clang.
set(CMAKE_LIBRARY_ARCHITECTURE ${triplet})

# The loader and the C library must be of one build. Multiarch packages, such as cmocka's, bring their own pair.
if(EXISTS /usr/lib/${triplet}/libc.so.6)
  set(CMAKE_CROSSCOMPILING_EMULATOR ${qemu})
else()
  set(CMAKE_CROSSCOMPILING_EMULATOR ${qemu} -L /usr/${triplet})
endif()
