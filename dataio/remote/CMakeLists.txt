# libcurl is not linked but loaded on first use (curl_library.h says why), so only its headers are needed.
pkg_check_modules(curl REQUIRED libcurl>=7.68)

set_source_files_properties(curl_library.cpp TARGET_DIRECTORY shardwave_dataio
  PROPERTIES COMPILE_DEFINITIONS "SHARDWAVE_CURL_FOLDER=\"${curl_LIBDIR}\"")
set_source_files_properties(curl_library.cpp http.cpp url.cpp TARGET_DIRECTORY shardwave_dataio
  PROPERTIES COMPILE_OPTIONS "${curl_CFLAGS}")
target_link_libraries(shardwave_dataio PRIVATE PkgConfig::nettle PkgConfig::inih)
