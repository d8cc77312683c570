# The card with its PTX interpreter, and nvcc's objects linked to it in place of the CUDA runtime.

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
set(CMAKE_CUDA_RUNTIME_LIBRARY None)

file(GLOB interpreter_sources CONFIGURE_DEPENDS ../ptx/*.cc)
add_library(virtual_gpu SHARED card.cc launch.cc profile.cc runtime.cc ${interpreter_sources})
target_link_libraries(virtual_gpu PRIVATE ms_ops_settings)
target_include_directories(virtual_gpu PUBLIC ..)
target_compile_options(virtual_gpu PRIVATE -march=native -frounding-math)
set_target_properties(virtual_gpu PROPERTIES CXX_VISIBILITY_PRESET default)

# The objects are the shipped library's own. This only keeps the PTX in them readable.
target_compile_options(ms_ops_cuda_settings INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:--no-compress>")

set(kernel_run _ZNK6ms_ops6Kernel3runERKNS_7RawCallEPv)
function(add_virtual_library name)
  add_kernel_library(${name} entry_guard.cc ${ARGN})
  target_link_libraries(${name} PRIVATE ms_ops_cuda_settings ms_ops_cuda_common virtual_gpu)
  target_compile_definitions(${name} PRIVATE KERNEL_RUN_SYMBOL="${kernel_run}")
  target_link_options(${name} PRIVATE "LINKER:--wrap=${kernel_run},--no-undefined")
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
endfunction()

add_virtual_library(ms_ops_virtual $<TARGET_OBJECTS:ms_ops_cuda_operators>)
add_virtual_library(ms_ops_virtual_bugs ../planted_bugs.cu ../planted_races.cu)
