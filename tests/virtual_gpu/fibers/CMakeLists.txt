# The CUDA sources compiled as C++, with this folder's common/cuda/platform.cuh in place of nvcc.

add_library(simulator OBJECT fiber.cc scheduler.cc)
target_link_libraries(simulator PRIVATE ms_ops_settings)
if(MS_OPS_SANITIZE STREQUAL "thread")
  # The scheduler stands for the hardware: it tells the sanitizer what is ordered, unobserved.
  target_compile_definitions(simulator PRIVATE SIMULATOR_TSAN)
  set_source_files_properties(fiber.cc scheduler.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

function(add_simulated_library name)
  set(device_sources ${common_cuda_sources} ${ARGN})
  set_source_files_properties(${device_sources} PROPERTIES LANGUAGE CXX)
  add_kernel_library(${name} ${device_sources})
  target_link_libraries(${name} PRIVATE simulator simulated_host)
  target_include_directories(${name} BEFORE PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_compile_definitions(${name} PRIVATE
    MS_OPS_CUDA_TOOLKIT="simulated" MS_OPS_CUDA_ARCHITECTURES="")
  # Kernels read memory as packs, which nvcc allows; -O1 builds twice as fast as -O2.
  target_compile_options(${name} PRIVATE -O1 -fno-strict-aliasing)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
endfunction()

add_library(simulated_host OBJECT ${common_sources})
target_link_libraries(simulated_host PRIVATE ms_ops_settings)
target_compile_definitions(simulated_host PUBLIC MS_OPS_CUDA)

add_simulated_library(ms_ops_simulated ${cuda_entry_sources} ${cuda_sources})
add_simulated_library(ms_ops_simulated_bugs ../planted_bugs.cu)
