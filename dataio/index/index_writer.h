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

using IndexSink = std::function<void(Bytes)>;
class IndexWriter;

/// One section of an index in the making. It spills to disk, so memory stays flat. One thread at a time.
class SectionWriter {
 public:
  explicit SectionWriter(std::filesystem::path spill_folder, IndexWriter* owner = nullptr)
      : spill_folder_(std::move(spill_folder)), owner_(owner) {}

  std::uint64_t size() const { return spilled_ + buffer_.size(); }
  void append(Bytes bytes);
  TextRef add_text(std::string_view text);
  template <class Record>
  void add(const Record& record) {
    append(record_bytes(record));
  }

  /// For a section without an owner. Several threads may read at once.
  void read(std::uint64_t offset, std::span<std::byte> out) const;

 private:
  friend class IndexWriter;
  /// Gives all but what has gone into the index file already.
  void copy_to(const IndexSink& sink) const;

  std::filesystem::path spill_folder_;
  IndexWriter* owner_;
  std::optional<File> spill_;
  std::uint64_t spilled_ = 0;
  std::string buffer_;
};

/// Gives the bytes of an index file to a sink, in order.
class IndexWriter {
 public:
  IndexWriter(std::filesystem::path spill_folder, std::filesystem::path journal, IndexSink sink)
      : spill_folder_(std::move(spill_folder)), journal_(std::move(journal)), sink_(std::move(sink)) {}
  IndexWriter(const IndexWriter&) = delete;
  IndexWriter& operator=(const IndexWriter&) = delete;

  /// The reference stays valid while the writer lives.
  SectionWriter& section(const std::string& name);

  /// A file in which the builder may keep work for its next run. Empty if nothing can be kept.
  const std::filesystem::path& journal() const { return journal_; }

  const std::filesystem::path& spill_folder() const { return spill_folder_; }

  void finish(const Json& summary);

 private:
  friend class SectionWriter;
  /// The first section to grow large leads the file and needs no spill, so the disk works while we do.
  bool takes_directly(const SectionWriter& section);
  void put(Bytes bytes);

  std::filesystem::path spill_folder_;
  std::filesystem::path journal_;
  IndexSink sink_;
  RunningChecksum body_;
  const SectionWriter* leading_ = nullptr;
  std::map<std::string, SectionWriter> sections_;
};

}  // namespace shardwave
