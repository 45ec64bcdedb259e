pkg_check_modules(hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy>=1.0)
pkg_check_modules(samplerate REQUIRED IMPORTED_TARGET GLOBAL samplerate)
pkg_check_modules(sndfile REQUIRED IMPORTED_TARGET GLOBAL sndfile>=1.1)
target_link_libraries(shardwave_dataio PRIVATE PkgConfig::hwy PkgConfig::samplerate PkgConfig::sndfile)
