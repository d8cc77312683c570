# Builds the kernel libraries, which link neither MindSpore nor Python, and the Python module.
# An operator is a folder with entry.cc, cpu/*.cc and cuda/*.cu; nothing here lists operators.
cmake_minimum_required(VERSION 3.24)

file(STRINGS ../pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(ms_ops VERSION ${version} LANGUAGES CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../pyproject.toml)

set(MS_OPS_OUTPUT "${PROJECT_SOURCE_DIR}/../ms_ops" CACHE PATH "Where the libraries go")
set(MS_OPS_OPERATORS "*" CACHE STRING "The operator folders to build, as a list of patterns")
set(MS_OPS_SANITIZE "" CACHE STRING "The value of -fsanitize= for host code")
set(MS_OPS_INSTRUCTION_SETS "" CACHE STRING "From the least capable up; by default all")
option(MS_OPS_NATIVE "Build only what this machine can run, unless the tests need more" OFF)
option(MS_OPS_CUDA "Build the CUDA library if nvcc is found" ON)
option(MS_OPS_SIMULATOR "Build for the tests, with the virtual GPU if nvcc is found" OFF)
option(MS_OPS_WERROR "Fail on warnings, register spills and local memory" OFF)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "ms_ops needs GCC 11 or newer, for its vector extensions, but "
    "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
    "Install one, delete the folder ${CMAKE_BINARY_DIR}, and build again with CXX=g++-11 or so.")
endif()
if(MS_OPS_NATIVE AND NOT MS_OPS_SIMULATOR)
  set(for_this_machine_only ON)
endif()
find_program(CCACHE ccache)
if(CCACHE)
  # Without these two, ccache skips whatever uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${CCACHE}")
endif()

include(cmake/common.cmake)
include(cmake/cpu.cmake)
if(MS_OPS_CUDA)
  include(cmake/cuda.cmake)
endif()
if(MS_OPS_SIMULATOR)
  add_subdirectory(../tests/blocks blocks)
  add_subdirectory(../tests/virtual_gpu virtual_gpu)
endif()

# setup.py says where pybind11 is. Without it, only the libraries are built.
if(pybind11_DIR)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_native NO_EXTRAS python/native.cc)
  target_link_libraries(_native PRIVATE ms_ops_settings ms_ops_cpu)
  set_target_properties(_native PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${MS_OPS_OUTPUT}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
endif()
