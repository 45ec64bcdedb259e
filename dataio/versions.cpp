#include "shardwave/dataio/versions.h"

#include <FLAC/format.h>
#include <H5public.h>
#include <fmt/core.h>
#include <libdeflate.h>
#include <mpg123.h>
#include <opus.h>
#include <samplerate.h>
#include <simdjson.h>
#include <sndfile.h>
#include <tbb/version.h>
#include <vorbis/codec.h>
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <string_view>

#include "shardwave/dataio/audio/convert/polyphase_kernel.h"
#include "shardwave/dataio/audio/ffmpeg/availability.h"

namespace shardwave {
namespace {

/// "1.2.0" from "libsndfile-1.2.0 (c) ...".
std::string number_in(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
  return std::string(text.substr(0, text.find(' ')));
}

std::string dotted(int major, int minor, int patch) { return fmt::format("{}.{}.{}", major, minor, patch); }

std::string avcodec_state() {
  const std::string version = ffmpeg_version();
  if (version.empty()) return "not in this build";
  return ffmpeg_is_usable() ? version : version + ", which cannot be loaded here";
}

}  // namespace

std::vector<LibraryVersion> library_versions() {
  const auto xxhash = static_cast<int>(XXH_versionNumber());
  return {{"libsndfile", number_in(sf_version_string())},
          {"libFLAC", FLAC__VERSION_STRING},
          {"libmpg123", fmt::format("API {}", MPG123_API_VERSION)},
          {"libopus", number_in(opus_get_version_string())},
          {"libvorbis", number_in(vorbis_version_string())},
          {"libavcodec", avcodec_state()},
          {"libsamplerate", number_in(src_get_version())},
          {"HDF5", dotted(H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE)},
          {"oneTBB", TBB_runtime_version()},
          {"simdjson", dotted(simdjson::SIMDJSON_VERSION_MAJOR, simdjson::SIMDJSON_VERSION_MINOR,
                              simdjson::SIMDJSON_VERSION_REVISION)},
          {"xxHash", dotted(xxhash / 10'000, xxhash / 100 % 100, xxhash % 100)},
          {"zlib", zlibVersion()},
          {"libdeflate", LIBDEFLATE_VERSION_STRING}};
}

std::string simd_in_use() { return std::string(simd_level()); }

}  // namespace shardwave
