# find_package(Fusor) gives the target Fusor::fusor.
if(NOT TARGET Fusor::fusor)
  get_filename_component(_fusor_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Fusor::fusor SHARED IMPORTED)
  set_target_properties(Fusor::fusor PROPERTIES
    IMPORTED_LOCATION "${_fusor_prefix}/lib/libfusor.so.1"
    IMPORTED_SONAME libfusor.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_fusor_prefix}/include")
  unset(_fusor_prefix)
endif()
