#include "shardwave/dataio/columns/picked_clips.h"

#include <utility>

#include "shardwave/dataio/audio/audio_file.h"

namespace shardwave {
namespace {

class SilentClip : public AudioDecoder {
 public:
  explicit SilentClip(AudioFormat format) : format_(format) {}

  AudioFormat format() const override { return format_; }
  void read(std::int64_t /*first*/, const Planar& out) override { out.clear(); }
  void will_read(std::int64_t /*first*/, std::int64_t /*frames*/) override {}

 private:
  AudioFormat format_;
};

class PickedClips : public AudioColumn {
 public:
  PickedClips(std::shared_ptr<const ExcerptColumn> files, std::uint64_t rows,
              std::function<PickedClip(std::uint64_t)> pick)
      : files_(std::move(files)), pick_(std::move(pick)), identity_(files_->identity()) {
    const FileTable& table = *files_->files();
    for (std::uint64_t row = 0; row < rows; ++row) {
      const PickedClip clip = pick_(row);
      identity_ = checksum(record_bytes((2 * clip.row) + (clip.is_silent ? 1 : 0)), identity_);
      const std::optional<std::string_view> scan = table.find_scan(clip.row);
      if (!scan) {
        summary_.unreadable.add(row);
        continue;
      }
      summary_.add(AudioScan(*scan).format, clip.is_silent ? "absent" : AudioScan(*scan).codec);
      if (!clip.is_silent) stored_bytes_ += table.record(table.file_numbers()[clip.row]).size;
    }
  }

  std::uint64_t identity() const override { return identity_; }
  std::uint64_t stored_bytes() const override { return stored_bytes_; }
  const AudioSummary& summary() const override { return summary_; }
  /// A silent row has no file that could be copied.
  CellEncoding stored_as() const override { return CellEncoding::kRaw; }

  AudioFormat format(std::uint64_t row) const override {
    return naming_row(row, [&] { return files_->format(pick_(row).row); });
  }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    const PickedClip clip = pick_(row);
    if (clip.is_silent) return std::make_unique<SilentClip>(format(row));
    return naming_row(row, [&] { return files_->open(clip.row, storage); });
  }

 private:
  std::shared_ptr<const ExcerptColumn> files_;
  std::function<PickedClip(std::uint64_t)> pick_;
  std::uint64_t identity_;
  std::uint64_t stored_bytes_ = 0;
  AudioSummary summary_;
};

}  // namespace

std::unique_ptr<AudioColumn> picked_clips(std::shared_ptr<const ExcerptColumn> files, std::uint64_t rows,
                                          std::function<PickedClip(std::uint64_t row)> pick) {
  return std::make_unique<PickedClips>(std::move(files), rows, std::move(pick));
}

}  // namespace shardwave
