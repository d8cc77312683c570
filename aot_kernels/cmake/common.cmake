# The sources and settings that every library shares.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

function(glob_operators result pattern)
  list(TRANSFORM MS_OPS_OPERATORS PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns APPEND "/${pattern}")
  file(GLOB found CONFIGURE_DEPENDS ${patterns})
  list(FILTER found EXCLUDE REGEX "/aot_kernels/common/")
  set(${result} ${found} PARENT_SCOPE)
endfunction()

glob_operators(cpu_sources "cpu/*.cc")
glob_operators(cuda_sources "cuda/*.cu")
glob_operators(entry_sources "entry.cc")
# An operator without a cuda folder is left out of the CUDA library.
list(TRANSFORM cuda_sources REPLACE "/cuda/[^/]*$" "/entry.cc" OUTPUT_VARIABLE cuda_entry_sources)
list(REMOVE_DUPLICATES cuda_entry_sources)
file(GLOB block_sources CONFIGURE_DEPENDS blocks/*/cpu/*.cc)
file(GLOB common_sources CONFIGURE_DEPENDS common/*.cc common/core/*.cc common/abi/*.cc)
file(GLOB common_cpu_sources CONFIGURE_DEPENDS common/cpu/*.cc)
file(GLOB common_cuda_sources CONFIGURE_DEPENDS common/cuda/*.cu)

add_library(ms_ops_settings INTERFACE)
target_include_directories(ms_ops_settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(ms_ops_settings INTERFACE MS_OPS_VERSION="${PROJECT_VERSION}")
# Contraction is off so that every device picks the same pixel.
# No vector crosses a library's boundary, so GCC's notes on their ABI do not apply.
set(host_flags -ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wno-psabi)
if(MS_OPS_WERROR)
  list(APPEND host_flags -Werror)
endif()
if(MS_OPS_SANITIZE)
  list(APPEND host_flags -fsanitize=${MS_OPS_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  target_link_options(ms_ops_settings INTERFACE -fsanitize=${MS_OPS_SANITIZE})
else()
  # A safety net only, which would blind UBSan. Sums that are meant to wrap are unsigned.
  list(APPEND host_flags -fwrapv)
endif()
target_compile_options(ms_ops_settings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

function(add_kernel_library name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE ms_ops_settings)
  # MindSpore opens and closes a library again and again; nodelete keeps its threads' code mapped.
  # The libraries export the same names, and -Bsymbolic makes each call its own.
  target_link_options(${name} PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map"
    "LINKER:-z,nodelete,-Bsymbolic")
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${MS_OPS_OUTPUT}")
endfunction()
