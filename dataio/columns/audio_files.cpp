#include "shardwave/dataio/columns/audio_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

/// Manifests round durations, so one this near the file's, with no offset, means the whole file.
constexpr double kRoundingS = 0.01;
/// Decoders disagree on the length of lossy files by less than this.
constexpr double kOverlongS = 0.05;

/// A row's frames within its file. None for an unreadable row.
struct Clip {
  std::int64_t first = 0;
  std::int64_t frames = 0;
  /// As ChannelChoice::kept.
  std::uint64_t channels = 0;

  AudioFormat format_in(AudioFormat file) const {
    return {frames, file.sample_rate_hz, channels == 0 ? file.channels : std::popcount(channels)};
  }
};

class ChosenChannels : public AudioDecoder {
 public:
  ChosenChannels(std::unique_ptr<AudioDecoder> all, std::uint64_t kept) : all_(std::move(all)), kept_(kept) {}

  AudioFormat format() const override {
    return Clip{.frames = all_->format().frames, .channels = kept_}.format_in(all_->format());
  }

  void read(std::int64_t first, const Planar& out) override {
    constexpr std::int64_t kBlockFrames = 1 << 15;
    for (std::int64_t done = 0; done < out.frames; done += kBlockFrames) {
      const Planar block = buffer_.view(all_->format().channels, std::min(kBlockFrames, out.frames - done));
      all_->read(first + done, block);
      int channel = 0;
      for (std::uint64_t left = kept_; left != 0; left &= left - 1) {
        std::ranges::copy(block.channel(std::countr_zero(left)), out.channel(channel++).begin() + done);
      }
    }
  }

  void will_read(std::int64_t first, std::int64_t frames) override { all_->will_read(first, frames); }

 private:
  std::unique_ptr<AudioDecoder> all_;
  std::uint64_t kept_;
  PlanarBuffer buffer_;
};

struct Located {
  Clip clip;
  bool overlong = false;
};

Located locate(const FileTable& table, const SpanOf& span_of, std::uint64_t row) {
  const AudioFormat file = AudioScan(table.scan(row)).format;
  const TimeSpan span = span_of ? naming_row(row, [&] { return span_of(row); }) : TimeSpan{};
  if (span.channels.of != 0 && span.channels.of != file.channels) {
    throw DataError(table.files().metas->place(row),
                    fmt::format("the row lists {} channels for {}, which has {}", span.channels.of,
                                table.cell(row).file, file.channels),
                    "make the manifest again from the files as they are now");
  }
  const double offset_s = span.offset_s.value_or(0);
  const double first = std::round(offset_s * file.sample_rate_hz);
  const double left = static_cast<double>(file.frames) - first;
  if (!(first >= 0 && left > 0)) {
    throw DataError(table.files().metas->place(row),
                    fmt::format("the offset of {} s lies outside {}, which lasts {:.6g} s", offset_s,
                                table.cell(row).file, file.seconds()),
                    "fix or remove the row (offsets are in seconds)");
  }
  const double duration_s = span.duration_s.value_or(file.seconds() - offset_s);
  const bool whole =
      !span.duration_s || (!span.offset_s && std::abs(duration_s - file.seconds()) <= kRoundingS);
  const double frames = whole ? left : std::min(std::round(duration_s * file.sample_rate_hz), left);
  if (!(frames >= 1)) {
    throw DataError(table.files().metas->place(row),
                    fmt::format("a duration of {} s holds no audio", duration_s), "fix or remove the row");
  }
  return {.clip = {static_cast<std::int64_t>(first), static_cast<std::int64_t>(frames), span.channels.kept},
          .overlong = offset_s + duration_s > file.seconds() + kOverlongS};
}

Json write_clips(IndexWriter& writer, const FileTable& table, const SpanOf& span_of) {
  AudioSummary summary;
  RunningChecksum identity;
  SectionWriter& clips = writer.section("clips");
  const auto locate_if_readable = [&](std::uint64_t row) {
    try {
      return table.is_readable(row) ? locate(table, span_of, row) : Located{};
    } catch (const DataError&) {
      return Located{};
    }
  };
  ordered_for(table.files().metas->rows(), 512, locate_if_readable,
              [&](std::uint64_t row, const Located& located) {
                clips.add(located.clip);
                identity.add(record_bytes(located.clip));
                if (located.clip.frames == 0) {
                  summary.unreadable.add(row);
                  return;
                }
                const AudioScan scan(table.scan(row));
                summary.add(located.clip.format_in(scan.format), scan.codec);
                if (located.overlong) summary.overlong.add(row);
              });
  return {{"audio", summary}, {"identity", checksum(record_bytes(identity.value()), table.identity())}};
}

class AudioFiles : public AudioColumn {
 public:
  AudioFiles(RowFiles files, SpanOf span_of, const OpenOptions& options)
      : table_(std::move(files), {.kind = fmt::format("audio-{}", kAudioScanVersion), .scan = scan_audio},
               options),
        span_of_(std::move(span_of)),
        index_(
            open_index({.source = table_.files().source,
                        .kind = "clips-2 " + table_.key(),
                        .inputs = table_.version(),
                        .build = [&](IndexWriter& writer) { return write_clips(writer, table_, span_of_); }},
                       options)),
        summary_(index_->summary().at("audio")) {}

  std::uint64_t identity() const override { return index_->summary().at("identity"); }
  std::uint64_t stored_bytes() const override { return table_.stored_bytes(); }
  const AudioSummary& summary() const override { return summary_; }
  const FileTable* files() const override { return &table_; }

  AudioFormat format(std::uint64_t row) const override {
    return clip(row).format_in(AudioScan(table_.scan(row)).format);
  }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    const Clip wanted = clip(row);
    auto decoder = open_audio(storage.open(table_.cell(row)), AudioScan(table_.scan(row)));
    if (wanted.channels != 0) decoder = std::make_unique<ChosenChannels>(std::move(decoder), wanted.channels);
    return excerpt_of(std::move(decoder), wanted.first, wanted.frames);
  }

 private:
  Clip clip(std::uint64_t row) const {
    const Clip stored = index_->records<Clip>("clips")[row];
    // The index keeps no messages: locating the row again throws its fault.
    return stored.frames > 0 ? stored : locate(table_, span_of_, row).clip;
  }

  FileTable table_;
  SpanOf span_of_;
  IndexPtr index_;
  AudioSummary summary_;
};

}  // namespace

std::unique_ptr<AudioColumn> open_audio_files(RowFiles files, SpanOf span_of, const OpenOptions& options) {
  return std::make_unique<AudioFiles>(std::move(files), std::move(span_of), options);
}

}  // namespace shardwave
