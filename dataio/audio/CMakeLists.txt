option(SHARDWAVE_FFMPEG "Read AAC, M4A, WebM and more through FFmpeg's libraries" ON)

target_link_libraries(shardwave_dataio PRIVATE PkgConfig::hwy PkgConfig::samplerate PkgConfig::ebur128 PkgConfig::codecs)

function(shardwave_audio_sources)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "FILES;PROPERTY")
  list(TRANSFORM arg_FILES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  set_property(SOURCE ${arg_FILES} TARGET_DIRECTORY shardwave_dataio PROPERTY ${arg_PROPERTY})
endfunction()

file(GLOB ffmpeg_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ffmpeg/*.cpp)
list(REMOVE_ITEM ffmpeg_sources ffmpeg/absent.cpp)
if(SHARDWAVE_FFMPEG)
  # Only the headers: with all that they link, the libraries take too long to load for every command.
  pkg_check_modules(ffmpeg libavcodec>=59.24 libavformat libavutil)
  if(NOT ffmpeg_FOUND)
    message(FATAL_ERROR "FFmpeg 5.1 or later was not found. Install it, or pass -DSHARDWAVE_FFMPEG=OFF.")
  endif()
  string(REGEX MATCH "^[0-9]+" avcodec_major "${ffmpeg_libavcodec_VERSION}")
  target_include_directories(shardwave_dataio SYSTEM PRIVATE ${ffmpeg_INCLUDE_DIRS})
  shardwave_audio_sources(FILES ffmpeg/library.cpp
                          PROPERTY COMPILE_DEFINITIONS SHARDWAVE_FFMPEG_FOLDER="${ffmpeg_libavcodec_LIBDIR}")
  shardwave_audio_sources(FILES ffmpeg/absent.cpp PROPERTY HEADER_FILE_ONLY ON)
else()
  set(avcodec_major 0)
  shardwave_audio_sources(FILES ${ffmpeg_sources} PROPERTY HEADER_FILE_ONLY ON)
endif()
shardwave_audio_sources(FILES audio_file.cpp
                        PROPERTY COMPILE_DEFINITIONS SHARDWAVE_AVCODEC_MAJOR=${avcodec_major})
