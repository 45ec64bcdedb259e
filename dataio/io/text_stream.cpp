#include "shardwave/dataio/io/text_stream.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/io/gzip_reader.h"

namespace shardwave {
namespace {

using namespace std::string_view_literals;

struct Encoding {
  const char* name = nullptr;  ///< As iconv spells it; null for UTF-8.
  std::size_t mark_bytes = 0;
};

Encoding detect_encoding(std::string_view head) {
  constexpr std::array<std::pair<std::string_view, const char*>, 5> kMarks{{{"\xEF\xBB\xBF"sv, nullptr},
                                                                            {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                                            {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                                            {"\xFF\xFE"sv, "UTF-16LE"},
                                                                            {"\xFE\xFF"sv, "UTF-16BE"}}};
  for (const auto& [mark, name] : kMarks) {
    if (head.starts_with(mark)) return {.name = name, .mark_bytes = mark.size()};
  }
  // Without a mark, UTF-16 shows as ASCII with every other byte zero.
  if (head.size() >= 4) {
    if (head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0) return {.name = "UTF-16LE"};
    if (head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0) return {.name = "UTF-16BE"};
  }
  return {};
}

struct CloseIconv {
  void operator()(void* converter) const noexcept { ::iconv_close(converter); }
};

}  // namespace

struct TextStream::State {
  ByteSourcePtr source;
  std::optional<GzipReader> gzip;
  std::uint64_t offset = 0;  ///< Of the next read, after inflating.
  std::string pending;       ///< Read, but not yet handed out.
  Encoding encoding;
  std::unique_ptr<void, CloseIconv> converter;
  std::uint64_t line = 1;

  bool append_raw(std::string& out, std::size_t size) {
    const std::size_t before = out.size();
    out.resize(before + (gzip ? size : std::min<std::uint64_t>(size, source->size() - offset)));
    const std::span<std::byte> fresh = std::as_writable_bytes(std::span(out)).subspan(before);
    if (gzip) {
      out.resize(before + gzip->read(fresh));
    } else {
      source->read(offset, fresh);
    }
    offset += out.size() - before;
    if (gzip && offset > std::max(kFreeInflatedBytes, kMaxInflation * gzip->source_bytes_read())) {
      throw DataError({.file = source->name()},
                      fmt::format("inflates to more than the limit of {} times its size", kMaxInflation),
                      "if it really is your data, unpack it with gunzip");
    }
    return out.size() > before;
  }

  bool append_converted(std::string& text, std::size_t size) {
    const bool more = append_raw(pending, std::max<std::size_t>(size, 4));
    if (pending.empty()) return false;
    std::string converted(2 * pending.size(), '\0');
    char* in = pending.data();
    char* out = converted.data();
    std::size_t in_left = pending.size();
    std::size_t out_left = converted.size();
    const bool stopped =
        ::iconv(converter.get(), &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1);
    const bool broken = stopped && (errno != EINVAL || !more);
    converted.resize(converted.size() - out_left);
    line += static_cast<std::uint64_t>(std::ranges::count(converted, '\n'));
    if (broken) {
      throw DataError({.file = source->name(), .line = line}, fmt::format("is not valid {}", encoding.name),
                      "save the file as UTF-8");
    }
    pending.erase(0, pending.size() - in_left);
    text += converted;
    return true;
  }
};

TextStream::TextStream(ByteSourcePtr source) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.source = std::move(source);
  if (is_gzip(*state.source)) state.gzip.emplace(state.source);
  state.append_raw(state.pending, 4);
  state.encoding = detect_encoding(state.pending);
  state.pending.erase(0, state.encoding.mark_bytes);
  if (state.encoding.name != nullptr) {
    iconv_t converter = ::iconv_open("UTF-8", state.encoding.name);
    if (reinterpret_cast<std::intptr_t>(converter) == -1)
      throw_system_error(name(), "convert to UTF-8", errno);
    state.converter.reset(converter);
  }
}

TextStream::~TextStream() = default;

const std::string& TextStream::name() const { return state_->source->name(); }

bool TextStream::append_to(std::string& text, std::size_t size) {
  if (state_->converter) return state_->append_converted(text, size);
  const bool had_pending = !state_->pending.empty();
  text += std::exchange(state_->pending, {});
  return state_->append_raw(text, size) || had_pending;
}

std::optional<std::uint64_t> TextStream::verbatim_offset() const {
  if (state_->gzip || state_->converter) return std::nullopt;
  return state_->encoding.mark_bytes;
}

std::uint64_t TextStream::source_bytes_read() const {
  return state_->gzip ? state_->gzip->source_bytes_read() : state_->offset;
}

std::uint64_t TextStream::source_bytes() const { return state_->source->size(); }

std::string read_text_file(const std::string& path) {
  TextStream stream(open_file(path));
  std::string text;
  while (stream.append_to(text, 1U << 20U)) {
    if (text.size() > kMaxLineBytes) {
      throw DataError({.file = path}, fmt::format("is larger than the limit of {} MiB", kMaxLineBytes >> 20U),
                      "check that it is the right file");
    }
  }
  return text;
}

}  // namespace shardwave
