# The CPU library: every cpu*.cc once for each instruction set.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
else()
  set(instruction_sets baseline avx2 avx512)
endif()
set(MS_OPS_INSTRUCTION_SETS ${instruction_sets} CACHE STRING "From the least capable up")
list(TRANSFORM MS_OPS_INSTRUCTION_SETS REPLACE ".+" "X(\\0, argument)" OUTPUT_VARIABLE expansions)
list(JOIN expansions " " expansions)
file(CONFIGURE OUTPUT generated/instruction_sets.h
     CONTENT "#define MS_OPS_FOR_EACH_ISA(X, argument) ${expansions}\n")

set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt -mtune=haswell)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

add_library(ms_ops_cpu_host OBJECT ${common_sources} ${common_cpu_sources} ${entry_sources})
target_link_libraries(ms_ops_cpu_host PRIVATE ms_ops_settings)
target_include_directories(ms_ops_cpu_host PRIVATE "${CMAKE_BINARY_DIR}/generated")

# The order matters. Of an inline function that several objects hold, the linker keeps the first
# copy, and that must be the one that asks least of the processor.
set(cpu_objects $<TARGET_OBJECTS:ms_ops_cpu_host>)
foreach(isa IN LISTS MS_OPS_INSTRUCTION_SETS)
  add_library(ms_ops_${isa} OBJECT ${cpu_sources})
  target_link_libraries(ms_ops_${isa} PRIVATE ms_ops_settings)
  target_compile_definitions(ms_ops_${isa} PRIVATE MS_OPS_ISA=${isa})
  target_compile_options(ms_ops_${isa} PRIVATE ${${isa}_flags})
  list(APPEND cpu_objects $<TARGET_OBJECTS:ms_ops_${isa}>)
endforeach()

find_package(Threads REQUIRED)
add_kernel_library(ms_ops_cpu ${cpu_objects})
target_link_libraries(ms_ops_cpu PRIVATE Threads::Threads)
