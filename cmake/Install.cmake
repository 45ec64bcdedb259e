# What `cmake --install` and CPack deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(shardwave PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS shardwave)
install(FILES README.md CHANGELOG.md DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(DIRECTORY docs examples DESTINATION "${CMAKE_INSTALL_DOCDIR}" PATTERN __pycache__ EXCLUDE)

foreach(name dataio sharder loaders inspect)
  set_target_properties(shardwave_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS shardwave_${name} EXPORT shardwave INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(DIRECTORY ${name} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/shardwave" FILES_MATCHING PATTERN *.h)
endforeach()
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/shardwave")
install(EXPORT shardwave NAMESPACE shardwave:: FILE Targets.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(shardwave-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/shardwave-config.cmake cmake/Dependencies.cmake
              "${PROJECT_BINARY_DIR}/shardwave-config-version.cmake" DESTINATION "${package_folder}")

if(SHARDWAVE_TRAINER)
  option(SHARDWAVE_INSTALL_LIBTORCH "Install a copy of LibTorch's libraries, and do not use them in place" ON)
  install(DIRECTORY configs DESTINATION "${CMAKE_INSTALL_DATADIR}/shardwave")
  set(programs $<TARGET_FILE:shardwave-train> $<TARGET_FILE:shardwave-sentencepiece>)
  if(TARGET shardwave-cuda)
    list(APPEND programs $<TARGET_FILE:shardwave-cuda>)
  endif()
  install(PROGRAMS ${programs} TYPE BIN)
  install(CODE "
    include([[${PROJECT_SOURCE_DIR}/cmake/InstallLibTorch.cmake]])
    install_libtorch(PROGRAMS \"${programs}\" LIBRARIES [[${LibTorch_LIBRARY_DIR}]] BUILD [[${PROJECT_BINARY_DIR}]]
      COPY ${SHARDWAVE_INSTALL_LIBTORCH} BINDIR [[${CMAKE_INSTALL_BINDIR}]] LIBDIR [[${CMAKE_INSTALL_LIBDIR}]])")
endif()

set(CPACK_GENERATOR TZST)
set(CPACK_THREADS 0)
set(CPACK_PACKAGE_FILE_NAME "shardwave-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
include(CPack)
