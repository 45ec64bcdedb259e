#include "shardwave/dataio/audio/ffmpeg/library.h"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <utility>

#include "shardwave/dataio/audio/ffmpeg/availability.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/shared_library.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// The layout of FFmpeg's structures holds only within the major version of the headers.
constexpr const char* kLibrary = "libavformat.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR);

thread_local const QuietFfmpeg* quiet = nullptr;

struct Loaded {
  Ffmpeg functions;
  std::string fault;
};

Loaded load() {
  Loaded loaded;
  void* const library = open_shared_library(fmt::format("{}/{}", SHARDWAVE_FFMPEG_FOLDER, kLibrary));
  if (library == nullptr) return {.fault = loading_fault()};
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(find_symbol(library, name));
    if (function == nullptr) loaded.fault = fmt::format("{} has no {}", kLibrary, name);
  };
#define SHARDWAVE_FIND(name) find(loaded.functions.name, #name);
  SHARDWAVE_FFMPEG_FUNCTIONS(SHARDWAVE_FIND)
#undef SHARDWAVE_FIND
  if (loaded.fault.empty()) loaded.functions.av_log_set_callback(QuietFfmpeg::log);
  return loaded;
}

const Loaded& loaded_once() {
  static const Loaded loaded = load();
  return loaded;
}

}  // namespace

bool ffmpeg_is_usable() { return loaded_once().fault.empty(); }

const char* ffmpeg_version() { return AV_STRINGIFY(LIBAVCODEC_VERSION); }

const Ffmpeg& ffmpeg() {
  const Loaded& loaded = loaded_once();
  if (!loaded.fault.empty()) {
    throw IoError({}, fmt::format("FFmpeg is needed for this audio, but cannot be loaded: {}", loaded.fault),
                  "install its libraries on this machine, or convert the audio to FLAC");
  }
  return loaded.functions;
}

std::string ffmpeg_error_text(int code) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  ffmpeg().av_strerror(code, text.data(), text.size());
  return text.data();
}

QuietFfmpeg::QuietFfmpeg(const void* watched, std::function<void(std::string_view)> take_error)
    : watched_(watched), take_error_(std::move(take_error)), outer_(std::exchange(quiet, this)) {}

QuietFfmpeg::~QuietFfmpeg() { quiet = outer_; }

// NOLINTNEXTLINE(bugprone-exception-escape): only an exhausted heap throws here, and C cannot pass that on.
void QuietFfmpeg::log(void* object, int level, const char* format, va_list arguments) noexcept {
  if (quiet == nullptr) {
    ffmpeg().av_log_default_callback(object, level, format, arguments);
    return;
  }
  if (level > AV_LOG_ERROR || object != quiet->watched_ || !quiet->take_error_) return;
  std::array<char, 200> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  quiet->take_error_(valid_utf8(trimmed(text.data())));
}

}  // namespace shardwave
