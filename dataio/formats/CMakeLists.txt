# One line for each folder that holds a format, in the order in which they are asked. The last two take what is left.
set(formats
  dataset_json
  hdf5
  parquet
  memmap
  tar
  kaldi
  ljspeech
  manifest
  folder
)
list(TRANSFORM formats APPEND "_format()")
list(JOIN formats ", " calls)
list(JOIN formats ";\nFormat " declarations)
configure_file(all_formats.cpp.in all_formats.cpp @ONLY)
target_sources(shardwave_dataio PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/all_formats.cpp")

add_subdirectory(hdf5)
