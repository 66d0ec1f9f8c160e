# Cross-compiles with Debian's toolchain, and runs the results under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
set(CMAKE_LIBRARY_ARCHITECTURE arm-linux-gnueabihf)

# The loader and the C library must be of one build. Multiarch packages, such as cmocka's, bring their own pair.
if(EXISTS /usr/lib/arm-linux-gnueabihf/libc.so.6)
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -cpu max)
else()
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -cpu max -L /usr/arm-linux-gnueabihf)
endif()
