# A CUDA 11 toolkit as far as MindSpore looks at one, and the library that is preloaded into it.

set(toolkit "${CMAKE_BINARY_DIR}/virtual_toolkit")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${toolkit}/lib")
set(CMAKE_CXX_VISIBILITY_PRESET default)
file(GENERATE OUTPUT "${toolkit}/bin/nvcc"
     CONTENT "#!/bin/sh\necho 'Cuda compilation tools, release 11.6, V11.6.55'\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)

file(GLOB headers CONFIGURE_DEPENDS *.h)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('mindspore').origin)"
  OUTPUT_VARIABLE mindspore OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_custom_command(OUTPUT instances.cc missing.cc DEPENDS stand_ins.py ${headers} "${mindspore}"
                   COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/stand_ins.py" .)
set_source_files_properties(instances.cc missing.cc PROPERTIES COMPILE_OPTIONS -O0)

function(add_stand_in soname)
  add_library(${soname} SHARED ${ARGN})
  set_target_properties(${soname} PROPERTIES PREFIX "" SUFFIX "")
endfunction()

add_library(virtual_target SHARED support.cc cublas.cc cudnn.cc instances.cc)
target_link_libraries(virtual_target PRIVATE ms_ops_settings ms_ops_virtual virtual_gpu)
# The loader takes a loaded library whose soname is the path that it is asked for. So ms_ops and
# MindSpore, unchanged, open this one in place of the shipped one, and find ms_ops_virtual's entry
# points through it.
file(REAL_PATH "${MS_OPS_OUTPUT}" package)
set_target_properties(virtual_target PROPERTIES NO_SONAME ON)
target_link_options(virtual_target PRIVATE
  "LINKER:--no-as-needed" "LINKER:-soname,${package}/libms_ops_cuda.so")

# Linked after the emulated functions, which the loader therefore finds first.
add_stand_in(libcuda_ops.so.11 missing.cc)
target_link_libraries(virtual_target PRIVATE libcuda_ops.so.11)

# Empty, but for the symbol version that the plugin asks each of them for.
file(GENERATE OUTPUT empty.cc CONTENT "")
foreach(soname libcublas.so.11 libcuda.so.1 libcudart.so.11.0 libcudnn.so.8 libcufft.so.10
               libcurand.so.10 libcusolver.so.11 libcusparse.so.11 libnvrtc.so.11.2)
  add_stand_in(${soname} "${CMAKE_CURRENT_BINARY_DIR}/empty.cc")
  file(GENERATE OUTPUT ${soname}.map CONTENT "${soname} { global: *; };")
  target_link_options(${soname} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${soname}.map")
  target_link_libraries(virtual_target PRIVATE ${soname})
endforeach()
# MindSpore reads the runtime's version from the name of a file.
file(GENERATE OUTPUT "${toolkit}/lib/libcudart.so.11.6.55" CONTENT "")
