# Blocks have no entry points, so ctypes calls them through a library for each instruction set.

foreach(isa IN LISTS instruction_sets)
  add_library(ms_ops_blocks_${isa} SHARED gemm.cc
    "$<FILTER:$<TARGET_OBJECTS:ms_ops_${isa}>,INCLUDE,/blocks/gemm/cpu/>")
  target_link_libraries(ms_ops_blocks_${isa} PRIVATE ms_ops_cpu_common)
  target_compile_definitions(ms_ops_blocks_${isa} PRIVATE MS_OPS_ISA=${isa})
  target_compile_options(ms_ops_blocks_${isa} PRIVATE ${${isa}_flags})
  set_target_properties(ms_ops_blocks_${isa} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
endforeach()
