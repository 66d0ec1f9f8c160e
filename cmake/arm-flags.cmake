# Flags that raise one file of Arm kernels above what the toolchain targets. Yocto and its like name a core with -mcpu,
# and GCC warns of a -march that disagrees with it, so nothing is added that is not needed.
include(CheckCCompilerFlag)
include(CheckCSourceCompiles)

function(linnet_target_is variable condition)
  check_c_source_compiles("#if !(${condition})\n#error\n#endif\nint main(void) { return 0; }" ${variable})
endfunction()

# For AArch64. -march decides the instructions, and the core that is named beside it only has to have them.
function(linnet_armv82_flags variable extensions)
  check_c_compiler_flag("-Werror -march=armv8.2-a+dotprod+fp16+i8mm" LINNET_ARMV82_AGREES)
  set(flags -march=armv8.2-a+${extensions})
  if(NOT LINNET_ARMV82_AGREES AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    list(APPEND flags -mcpu=cortex-a76+i8mm)
  endif()
  set(${variable} ${flags} PARENT_SCOPE)
endfunction()

# For 32-bit Arm. Code for the softfp ABI links with code that has no floating-point instructions at all.
function(linnet_neon_flags variable)
  linnet_target_is(LINNET_HAS_ARMV7 "__ARM_ARCH >= 7")
  linnet_target_is(LINNET_HAS_NEON "defined(__ARM_NEON)")
  linnet_target_is(LINNET_HAS_VFP "defined(__ARM_FP)")
  set(${variable}
    $<$<NOT:$<BOOL:${LINNET_HAS_ARMV7}>>:-march=armv7-a>
    $<$<NOT:$<BOOL:${LINNET_HAS_NEON}>>:-mfpu=neon>
    $<$<NOT:$<BOOL:${LINNET_HAS_VFP}>>:-mfloat-abi=softfp> PARENT_SCOPE)
endfunction()
