#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/index/index.h"

namespace shardwave {

/// One section of an index in the making. It spills to disk, so memory stays flat. One thread at a time.
class SectionWriter {
 public:
  explicit SectionWriter(std::filesystem::path spill_folder) : spill_folder_(std::move(spill_folder)) {}

  std::uint64_t size() const { return spilled_ + buffer_.size(); }
  void append(Bytes bytes);
  TextRef add_text(std::string_view text);
  template <class Record>
  void add(const Record& record) {
    append(record_bytes(record));
  }

  void copy_to(const std::function<void(Bytes)>& sink) const;

 private:
  std::filesystem::path spill_folder_;
  std::optional<File> spill_;
  std::uint64_t spilled_ = 0;
  std::string buffer_;
};

class IndexWriter {
 public:
  IndexWriter(std::filesystem::path spill_folder, std::filesystem::path journal)
      : spill_folder_(std::move(spill_folder)), journal_(std::move(journal)) {}

  /// The reference stays valid while the writer lives.
  SectionWriter& section(const std::string& name);

  /// A file in which the builder may keep work for its next run. Empty if nothing can be kept.
  const std::filesystem::path& journal() const { return journal_; }

  /// Gives the bytes of the index file to `sink`, in order.
  void finish(const Json& summary, const std::function<void(Bytes)>& sink) const;

 private:
  std::filesystem::path spill_folder_;
  std::filesystem::path journal_;
  std::map<std::string, SectionWriter> sections_;
};

}  // namespace shardwave
