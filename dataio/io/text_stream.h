#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "shardwave/dataio/io/byte_source.h"

namespace shardwave {

/// A text file from start to end as UTF-8, whether it was saved plain or gzipped. A byte order mark may name
/// another encoding, such as UTF-16. UTF-8 itself is handed on unchecked. One thread at a time.
class TextStream {
 public:
  explicit TextStream(ByteSourcePtr source);
  TextStream(const TextStream&) = delete;
  TextStream& operator=(const TextStream&) = delete;
  ~TextStream();

  const std::string& name() const;

  /// Appends about `size` more bytes to `text`. Returns false, with nothing appended, at the end.
  bool append_to(std::string& text, std::size_t size);

  /// Where the text starts in the source, if the source holds it byte for byte.
  std::optional<std::uint64_t> verbatim_offset() const;

  /// For progress.
  std::uint64_t source_bytes_read() const;
  std::uint64_t source_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The whole of a small text file, such as a config.
std::string read_small_text(const ByteSourcePtr& file);

}  // namespace shardwave
