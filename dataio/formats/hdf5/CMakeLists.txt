# libhdf5 is not linked but loaded on first use (library.h says why), so this finds its headers and its soname.
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)

set(hdf5_library ${HDF5_C_LIBRARIES})
list(FILTER hdf5_library INCLUDE REGEX "libhdf5[^/]*\\.so")
if(NOT hdf5_library)
  message(FATAL_ERROR "shardwave needs HDF5 as a shared library, but found: ${HDF5_C_LIBRARIES}")
endif()
list(GET hdf5_library 0 hdf5_library)
file(REAL_PATH "${hdf5_library}" hdf5_library)
string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" hdf5_library "${hdf5_library}")

set_source_files_properties(library.cpp TARGET_DIRECTORY shardwave_dataio
  PROPERTIES COMPILE_DEFINITIONS "SHARDWAVE_HDF5_LIBRARY=\"${hdf5_library}\"")
target_include_directories(shardwave_dataio SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
target_link_libraries(shardwave_dataio PRIVATE PkgConfig::lzf)

option(SHARDWAVE_WHEEL_HDF5 "Put a copy of libhdf5 into the wheel, as scripts/wheel does" OFF)
if(SKBUILD AND SHARDWAVE_WHEEL_HDF5)
  # auditwheel cannot see a library that is not linked, but adds what this one needs. Its folder is searched.
  cmake_path(GET hdf5_library FILENAME soname)
  file(REAL_PATH "${hdf5_library}" hdf5_file)
  install(PROGRAMS "${hdf5_file}" DESTINATION shardwave.libs RENAME "${soname}")
endif()
