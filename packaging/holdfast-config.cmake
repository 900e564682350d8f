# Gives holdfast::holdfast for C++, and holdfast::c for C and Fortran.

if(NOT TARGET holdfast::c)
  get_filename_component(_holdfast_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_holdfast_prefix "${_holdfast_prefix}/../../.." ABSOLUTE)

  add_library(holdfast::c SHARED IMPORTED)
  set_target_properties(holdfast::c PROPERTIES
    IMPORTED_LOCATION "${_holdfast_prefix}/lib/libholdfast.so.1"
    INTERFACE_INCLUDE_DIRECTORIES "${_holdfast_prefix}/include")

  add_library(holdfast::holdfast INTERFACE IMPORTED)
  set_target_properties(holdfast::holdfast PROPERTIES
    INTERFACE_LINK_LIBRARIES holdfast::c
    INTERFACE_COMPILE_FEATURES cxx_std_20)
  unset(_holdfast_prefix)
endif()
