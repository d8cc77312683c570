# What stands in for a card. README.md says how the libraries fit together.

if(TARGET ms_ops_cuda)
  add_subdirectory(card)
  # MindSpore has a GPU plugin on x86-64 only. setup.py says which Python holds it.
  if(Python_EXECUTABLE AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_subdirectory(builtins)
  endif()
endif()
