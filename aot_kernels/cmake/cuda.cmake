# The CUDA library, where there is an nvcc.

execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                OUTPUT_VARIABLE listing RESULT_VARIABLE failed ERROR_QUIET)
if(NOT failed)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" local_cards "${listing}")
  list(TRANSFORM local_cards REPLACE "\\." "")
endif()
if(for_this_machine_only AND NOT local_cards AND "$ENV{CUDAARCHS}$ENV{CUDACXX}" STREQUAL "")
  message(NOTICE "ms_ops: this machine has no GPU, so this build is for CPU only. "
                 "Set CUDAARCHS to build for one all the same.")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT "$ENV{CUDACXX}" STREQUAL "")
  set(nvcc "$ENV{CUDACXX}")
elseif(CMAKE_CUDA_COMPILER)
  set(nvcc "${CMAKE_CUDA_COMPILER}")
else()
  find_program(nvcc nvcc PATHS ENV CUDA_PATH PATH_SUFFIXES bin NO_CACHE)
endif()
if(NOT nvcc)
  message(NOTICE "ms_ops: nvcc was not found, so this build is for CPU only. "
                 "For a GPU, put nvcc on PATH or in CUDACXX and install again.")
  return()
endif()

# Whoever has an nvcc expects a GPU build, so one that cannot work is an error.
function(refuse problem remedy)
  message(FATAL_ERROR "ms_ops: ${nvcc} ${problem}\n${remedy}\n"
                      "For a build without CUDA, set CMAKE_ARGS=-DMS_OPS_CUDA=OFF.")
endfunction()

execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE answer ERROR_VARIABLE answer)
if(NOT answer MATCHES "release ([0-9]+\\.[0-9]+)")
  refuse("does not run as nvcc does:\n${answer}" "Name a working nvcc in CUDACXX.")
elseif(CMAKE_MATCH_1 VERSION_LESS 11.8)
  refuse("is CUDA ${CMAKE_MATCH_1}, and ms_ops needs nvcc 11.8 or newer."
    "Keep this toolkit in CUDA_HOME for MindSpore. Install a newer one beside it, from NVIDIA or \
with `conda create -n nvcc -c conda-forge cuda-nvcc cuda-version=12`, and name its nvcc in CUDACXX.")
endif()

# CUDAARCHS if set, else the local cards, else what the toolkit covers of the common cards.
# The last entry also gets PTX, which the driver compiles for newer cards.
function(choose_architectures result)
  if(NOT "$ENV{CUDAARCHS}" STREQUAL "")
    set(${result} "$ENV{CUDAARCHS}" PARENT_SCOPE)
    return()
  endif()
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE listing)
  string(REGEX MATCHALL "[0-9]+" known "${listing}")
  list(SORT known COMPARE NATURAL)
  set(wanted ${local_cards})
  if(NOT wanted AND MS_OPS_SIMULATOR)
    set(wanted 90) # the one that the virtual GPU runs
  elseif(NOT wanted)
    set(wanted 70 80 90)
  endif()
  foreach(card IN LISTS wanted)
    list(GET known 0 nearest)
    if(local_cards AND card LESS nearest)
      refuse("compiles for sm_${nearest} and newer, but this machine has an sm_${card} card."
             "Name an older nvcc in CUDACXX: 12 has sm_50 and newer.")
    endif()
    foreach(architecture IN LISTS known)
      if(architecture LESS_EQUAL card)
        set(nearest ${architecture})
      endif()
    endforeach()
    list(APPEND chosen ${nearest})
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  list(SORT chosen COMPARE NATURAL)
  list(POP_BACK chosen newest)
  list(TRANSFORM chosen APPEND "-real")
  set(${result} ${chosen} ${newest} PARENT_SCOPE)
endfunction()

# CMake's own trial would bury nvcc's message, and give no remedy.
function(try_nvcc)
  set(trial "${CMAKE_BINARY_DIR}/nvcc_trial/trial")
  file(WRITE "${trial}.cu" "__global__ void trial() {}\n")
  string(REGEX MATCHALL "[0-9]+[af]?" targets "${CMAKE_CUDA_ARCHITECTURES}")
  list(TRANSFORM targets REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0")
  if(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
    set(host "-ccbin=$ENV{CUDAHOSTCXX}")
  endif()
  execute_process(COMMAND ${nvcc} ${host} ${targets} -c "${trial}.cu" -o "${trial}.o"
                  RESULT_VARIABLE failed OUTPUT_VARIABLE answer ERROR_VARIABLE answer)
  if(failed)
    refuse("cannot compile:\n${answer}"
      "If it refuses the host compiler, name an older one in CUDAHOSTCXX, such as g++-11. If it \
refuses an architecture, change CUDAARCHS or name another nvcc in CUDACXX.")
  endif()
endfunction()

choose_architectures(CMAKE_CUDA_ARCHITECTURES)
try_nvcc()
set(CMAKE_CUDA_COMPILER "${nvcc}")
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# Static, because MindSpore brings a CUDA runtime of its own, usually of another version.
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
message(NOTICE "ms_ops: building for CUDA ${CMAKE_CUDA_COMPILER_VERSION}, ${architectures}")

set(device_flags --fmad=false --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra,-fwrapv)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
  # Older front ends call a variable unused if a template uses it only inside braces.
  list(APPEND device_flags --diag-suppress=177)
endif()
if(MS_OPS_WERROR)
  list(APPEND device_flags --Werror=all-warnings -Xcompiler=-Werror
       -Xptxas=-warn-spills,-warn-lmem-usage,-Werror)
endif()

add_library(ms_ops_cuda_settings INTERFACE)
target_link_libraries(ms_ops_cuda_settings INTERFACE ms_ops_settings)
target_compile_options(ms_ops_cuda_settings INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${device_flags}>")
target_compile_definitions(ms_ops_cuda_settings INTERFACE MS_OPS_CUDA
  MS_OPS_CUDA_TOOLKIT="${CMAKE_CUDA_COMPILER_VERSION}" MS_OPS_CUDA_ARCHITECTURES="${architectures}")

# Object libraries, since the tests link the same objects to the virtual GPU.
add_library(ms_ops_cuda_common OBJECT ${common_sources} ${common_cuda_sources})
add_library(ms_ops_cuda_operators OBJECT ${cuda_sources} ${cuda_entry_sources})
target_link_libraries(ms_ops_cuda_common PRIVATE ms_ops_cuda_settings)
target_link_libraries(ms_ops_cuda_operators PRIVATE ms_ops_cuda_settings)
add_kernel_library(ms_ops_cuda)
target_link_libraries(ms_ops_cuda PRIVATE ms_ops_cuda_common ms_ops_cuda_operators)
