# The CPU library: the cpu/*.cc of every operator and block, once for each instruction set.

set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt -mtune=haswell)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

# From the least capable up.
if(MS_OPS_INSTRUCTION_SETS)
  set(instruction_sets ${MS_OPS_INSTRUCTION_SETS})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
elseif(for_this_machine_only)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -xc++ /dev/null
                  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
  set(instruction_sets baseline)
  if(macros MATCHES "__AVX512VL__")
    set(instruction_sets avx512)
  elseif(macros MATCHES "__AVX2__" AND macros MATCHES "__BMI2__")
    set(instruction_sets avx2)
  endif()
else()
  set(instruction_sets baseline avx2 avx512)
endif()
list(TRANSFORM instruction_sets REPLACE ".+" "X(\\0, argument)" OUTPUT_VARIABLE expansions)
list(JOIN expansions " " expansions)
file(CONFIGURE OUTPUT generated/instruction_sets.h
     CONTENT "#define MS_OPS_FOR_EACH_ISA(X, argument) ${expansions}\n")

find_package(Threads REQUIRED)
# An object library, since the tests link the blocks to it too.
add_library(ms_ops_cpu_common OBJECT ${common_sources} ${common_cpu_sources})
target_link_libraries(ms_ops_cpu_common PUBLIC ms_ops_settings Threads::Threads)
target_include_directories(ms_ops_cpu_common PUBLIC "${CMAKE_BINARY_DIR}/generated")
add_kernel_library(ms_ops_cpu ${entry_sources})
target_link_libraries(ms_ops_cpu PRIVATE ms_ops_cpu_common)

# Parsing these again for every file would be a quarter of the build.
set(system_headers <algorithm> <atomic> <cmath> <functional> <memory> <sstream> <vector>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  list(APPEND system_headers <immintrin.h>)
endif()

# Of an inline function that several objects hold, such as std::sort, a linker keeps any one copy.
# An AVX-512 copy could then run on a processor without AVX-512. So each instruction set's objects
# are first joined into one, in which every symbol but the `run` functions is made local.
foreach(isa IN LISTS instruction_sets)
  add_library(ms_ops_${isa} OBJECT ${cpu_sources} ${block_sources})
  target_link_libraries(ms_ops_${isa} PRIVATE ms_ops_settings)
  target_compile_definitions(ms_ops_${isa} PRIVATE MS_OPS_ISA=${isa})
  target_compile_options(ms_ops_${isa} PRIVATE ${${isa}_flags} -fno-gnu-unique -fpch-preprocess)
  target_precompile_headers(ms_ops_${isa} PRIVATE ${system_headers})
  set(objects "$<FILTER:$<TARGET_OBJECTS:ms_ops_${isa}>,INCLUDE,\\.cc\\.o>")
  add_custom_command(OUTPUT ${isa}.o DEPENDS ms_ops_${isa} ${objects}
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation ${objects} -o ${isa}.o
    COMMAND ${CMAKE_OBJCOPY} --wildcard "--keep-global-symbol=_ZN6ms_ops*${isa}3runE*" ${isa}.o
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(ms_ops_cpu PRIVATE ${isa}.o)
endforeach()
