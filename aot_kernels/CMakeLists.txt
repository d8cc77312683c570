# Builds the kernel libraries, which link neither MindSpore nor Python, and the Python module.
# An operator is a folder with entry.cc, cpu*.cc and cuda*.cu; nothing here lists operators.
cmake_minimum_required(VERSION 3.24)

file(STRINGS ../pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(ms_ops VERSION ${version} LANGUAGES CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../pyproject.toml)

set(MS_OPS_OUTPUT "${PROJECT_SOURCE_DIR}/../ms_ops" CACHE PATH "Where the libraries go")
set(MS_OPS_OPERATORS "*" CACHE STRING "The operator folders to build, as a list of patterns")
set(MS_OPS_SANITIZE "" CACHE STRING "The value of -fsanitize= for host code")
option(MS_OPS_CUDA "Build the CUDA library if nvcc is found" ON)
option(MS_OPS_SIMULATOR "Build what stands in for a GPU in the tests" OFF)
option(MS_OPS_WERROR "Fail on warnings, register spills and local memory" OFF)

include(cmake/common.cmake)
include(cmake/cpu.cmake)
if(MS_OPS_CUDA)
  include(cmake/cuda.cmake)
endif()
if(MS_OPS_SIMULATOR)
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
