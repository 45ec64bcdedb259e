#include "shardwave/dataio/io/text_stream.h"

#include <fmt/core.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/io/gzip_reader.h"

namespace shardwave {

struct TextStream::State {
  ByteSourcePtr source;
  std::optional<GzipReader> gzip;
  std::uint64_t offset = 0;        ///< Of the next read, after inflating.
  std::string pending;             ///< Read, but not yet handed out.
  const char* encoding = nullptr;  ///< What the byte order mark says, if there is one.
  std::int32_t mark_bytes = 0;
  icu::LocalUConverterPointer converter;  ///< UTF-8 needs none.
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
    std::string raw = std::exchange(pending, {});
    const std::int32_t mark_units = raw.empty() ? 0 : 1;
    const bool more = append_raw(raw, size);
    // The converter may hold the start of a character from the last call.
    std::u16string units(2 * (raw.size() + 1), u'\0');
    const char* in = raw.data();
    char16_t* out = units.data();
    UErrorCode status = U_ZERO_ERROR;
    ucnv_toUnicode(converter.getAlias(), &out, out + units.size(), &in, in + raw.size(), nullptr,
                   /*flush=*/static_cast<UBool>(!more), &status);
    line += static_cast<std::uint64_t>(std::count(units.data(), out, u'\n'));
    if (status > U_ZERO_ERROR) throw_not_valid();
    icu::UnicodeString(units.data(), static_cast<std::int32_t>(out - units.data()))
        .tempSubString(mark_units)
        .toUTF8String(text);
    return !raw.empty();
  }

  [[noreturn]] void throw_not_valid() const {
    throw DataError({.file = source->name(), .line = line}, fmt::format("is not valid {}", encoding),
                    "save the file as UTF-8");
  }
};

TextStream::TextStream(ByteSourcePtr source) : state_(std::make_unique<State>()) {
  constexpr std::size_t kLongestMark = 5;
  State& state = *state_;
  state.source = std::move(source);
  if (is_gzip(*state.source)) state.gzip.emplace(state.source);
  std::string& head = state.pending;
  state.append_raw(head, kLongestMark);
  UErrorCode status = U_ZERO_ERROR;
  state.encoding = ucnv_detectUnicodeSignature(head.data(), static_cast<std::int32_t>(head.size()),
                                               &state.mark_bytes, &status);
  if (state.encoding != nullptr && state.encoding != std::string_view("UTF-8")) {
    state.converter.adoptInstead(ucnv_open(state.encoding, &status));
    ucnv_setToUCallBack(state.converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                        &status);
    if (status > U_ZERO_ERROR) state.throw_not_valid();
    return;
  }
  head.erase(0, static_cast<std::size_t>(state.mark_bytes));
  if (head.find('\0') != std::string::npos) {
    throw DataError({.file = name()}, "is not a text file, or is UTF-16 without a byte order mark",
                    "check that it is the right file, and save it as UTF-8");
  }
}

TextStream::~TextStream() = default;

const std::string& TextStream::name() const { return state_->source->name(); }

bool TextStream::append_to(std::string& text, std::size_t size) {
  if (state_->converter != nullptr) return state_->append_converted(text, size);
  const bool had_pending = !state_->pending.empty();
  text += std::exchange(state_->pending, {});
  return state_->append_raw(text, size) || had_pending;
}

std::optional<std::uint64_t> TextStream::verbatim_offset() const {
  if (state_->gzip || state_->converter != nullptr) return std::nullopt;
  return state_->mark_bytes;
}

std::uint64_t TextStream::source_bytes_read() const {
  return state_->gzip ? state_->gzip->source_bytes_read() : state_->offset;
}

std::uint64_t TextStream::source_bytes() const { return state_->source->size(); }

std::string read_small_text(const ByteSourcePtr& file) {
  TextStream stream(file);
  std::string text;
  while (stream.append_to(text, 1U << 20U)) {
    if (text.size() > kMaxLineBytes) {
      throw DataError({.file = file->name()},
                      fmt::format("is larger than the limit of {} MiB", kMaxLineBytes >> 20U),
                      "check that it is the right file");
    }
  }
  return text;
}

}  // namespace shardwave
