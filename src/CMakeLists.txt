find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/backends/(cpu/kernels|opencl)/")

# What every part of the library, and every test of its insides, is compiled with.
add_library(linnet_internal INTERFACE)
target_include_directories(linnet_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(linnet_internal INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
# Quantized results must not depend on whether the compiler fuses a multiply with an add.
target_compile_options(linnet_internal INTERFACE -ffp-contract=off -fno-math-errno)

function(linnet_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE linnet_internal)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  set_property(GLOBAL APPEND PROPERTY linnet_objects $<TARGET_OBJECTS:${name}>)
endfunction()

linnet_add_objects(linnet_core ${sources})
# Outside the kernels, -O3 only adds size.
target_compile_options(linnet_core PRIVATE $<$<CONFIG:Release>:-O2>)

# GCC clears and copies small structs with `rep`, which takes longer to start than a small step takes to run.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(linnet_core PRIVATE -mstringop-strategy=libcall)
endif()

# Kernels are written once and compiled for each instruction set; backends/cpu/isa.c picks among them at run time.
set(real_kernels window_real arithmetic_real)
set(common_kernels ${real_kernels} thin_f32 functions_f32 reductions_f32 winograd_f32 fft layout rows_q8 pool_int table
  shorts)
set(dot_kernels gemm_int depthwise_int add_q8)
set(all_kernels ${common_kernels} ${dot_kernels} gemm_f32)
set(neon_kernels ${common_kernels} winograd_q8 arm/gemm_int depthwise_int arm/add_q8 arm/gemm_real)
set(kernel_optimization -O2)
if(LINNET_SANITIZE AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(kernel_optimization -Og) # Unrolled code with a check on each access takes minutes to compile.
endif()
function(linnet_add_kernels isa simd kernels)
  list(TRANSFORM kernels REPLACE "(.+)" "backends/cpu/kernels/\\1.c")
  linnet_add_objects(linnet_${isa} ${kernels})
  target_compile_definitions(linnet_${isa} PRIVATE LN_ISA_NAME=${isa} LN_SIMD_${simd})
  target_compile_options(linnet_${isa} PRIVATE ${kernel_optimization} ${ARGN})
endfunction()

include(${PROJECT_SOURCE_DIR}/cmake/arm-flags.cmake)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" LINNET_X86_64)
check_symbol_exists(__aarch64__ "" LINNET_AARCH64)
check_symbol_exists(__arm__ "" LINNET_ARM32)
# Clang says so when it leaves a very long loop rolled.
linnet_add_kernels(portable PORTABLE "${all_kernels}" $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(LINNET_X86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  linnet_add_kernels(avx2 AVX2 "${all_kernels};winograd_q8" ${avx2})
  linnet_add_kernels(avxvnni AVX2 "${dot_kernels}" ${avx2} -mavxvnni)
  linnet_add_kernels(avx512 AVX512 "${all_kernels};winograd_q8" ${avx512})
  linnet_add_kernels(avx512vnni AVX512 "${dot_kernels}" ${avx512} -mavx512vnni)
  linnet_add_kernels(avx512vbmi AVX512 table ${avx512} -mavx512vbmi)
elseif(LINNET_AARCH64)
  linnet_add_kernels(neon NEON "${neon_kernels}")
  linnet_armv82_flags(flags dotprod)
  linnet_add_kernels(dotprod NEON "arm/gemm_int;depthwise_int" ${flags})
  linnet_armv82_flags(flags dotprod+i8mm)
  linnet_add_kernels(i8mm NEON arm/gemm_int ${flags})
  linnet_armv82_flags(flags fp16)
  linnet_add_kernels(fp16 HALF "${real_kernels};arm/gemm_real;arm/halves" ${flags})
elseif(LINNET_ARM32)
  linnet_neon_flags(flags)
  linnet_add_kernels(neon NEON "${neon_kernels}" ${flags})
endif()

include(backends/opencl/part.cmake)

get_property(objects GLOBAL PROPERTY linnet_objects)
add_library(linnet SHARED ${objects})
add_library(linnet_static STATIC ${objects})
set_target_properties(linnet PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(linnet linnet_static PROPERTIES
  OUTPUT_NAME linnet LINKER_LANGUAGE C
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(linnet PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
target_link_libraries(linnet_static PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
foreach(library linnet linnet_static)
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
endforeach()
