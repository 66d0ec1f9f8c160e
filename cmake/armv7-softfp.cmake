# Floats are passed in integer registers, as on Tizen and 32-bit Android, and computed in hardware. The compiler's own
# default is Armv5 with no floating-point unit.
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(triplet arm-linux-gnueabi)
set(qemu qemu-arm)
set(CMAKE_C_FLAGS_INIT "-march=armv7-a -mthumb -mfpu=vfpv3-d16 -mfloat-abi=softfp")
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
