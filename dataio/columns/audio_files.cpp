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

/// The index has one word for each row. Most clips fit into it; the others are in a list that it points into.
class ClipWord {
 public:
  static std::uint64_t of(const Clip& clip, SectionWriter& large) {
    const auto first = static_cast<std::uint64_t>(clip.first);
    const auto frames = static_cast<std::uint64_t>(clip.frames);
    if (clip.channels == 0 && first >> 32U == 0 && frames >> 31U == 0) return frames << 32U | first;
    large.add(clip);
    return kListed | ((large.size() / sizeof(Clip)) - 1);
  }

  static Clip to_clip(std::uint64_t word, const Index& index) {
    if ((word & kListed) != 0) return index.records<Clip>("large")[word & ~kListed];
    return {static_cast<std::uint32_t>(word), static_cast<std::int64_t>(word >> 32U)};
  }

 private:
  static constexpr std::uint64_t kListed = std::uint64_t{1} << 63U;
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

TimeSpan span_in(const SpanOf& span_of, std::uint64_t row) {
  return span_of ? naming_row(row, [&] { return span_of(row); }) : TimeSpan{};
}

/// std::round, which is a call into libm.
double rounded(double value) {
  if (!(value >= 0 && value < 1e15)) return std::round(value);
  const auto whole = static_cast<std::int64_t>(value);
  return static_cast<double>(whole + (value - static_cast<double>(whole) >= 0.5 ? 1 : 0));
}

[[gnu::always_inline]] inline Located locate(const FileTable& table, std::uint64_t row,
                                             const AudioFormat& file, const TimeSpan& span) {
  if (span.channels.of != 0 && span.channels.of != file.channels) {
    throw DataError(table.files().metas->place(row),
                    fmt::format("the row lists {} channels for {}, which has {}", span.channels.of,
                                table.cell(row).file, file.channels),
                    "make the manifest again from the files as they are now");
  }
  const double offset_s = span.offset_s.value_or(0);
  const double first = rounded(offset_s * file.sample_rate_hz);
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
  const double frames = whole ? left : std::min(rounded(duration_s * file.sample_rate_hz), left);
  if (!(frames >= 1)) {
    throw DataError(table.files().metas->place(row),
                    fmt::format("a duration of {} s holds no audio", duration_s), "fix or remove the row");
  }
  return {.clip = {static_cast<std::int64_t>(first), static_cast<std::int64_t>(frames), span.channels.kept},
          .overlong = offset_s + duration_s > file.seconds() + kOverlongS};
}

/// Successive rows that are alike but for their length.
struct Run {
  int sample_rate_hz = 0;
  int channels = 0;
  std::string_view codec;
  std::uint64_t rows = 0;
};

struct Block {
  std::vector<Clip> clips;
  /// These two are of the readable rows.
  std::vector<double> seconds;
  std::vector<Run> runs;
  std::vector<std::uint64_t> overlong;

  void add(std::uint64_t row, const Located& located, const AudioScan& scan) {
    const AudioFormat format = located.clip.format_in(scan.format);
    seconds.push_back(format.seconds());
    if (runs.empty() || runs.back().sample_rate_hz != format.sample_rate_hz ||
        runs.back().channels != format.channels || runs.back().codec != scan.codec) {
      runs.push_back({format.sample_rate_hz, format.channels, scan.codec});
    }
    ++runs.back().rows;
    if (located.overlong) overlong.push_back(row);
  }

  /// Seconds are summed row by row, so that the total does not depend on the size of a block.
  void add_to(AudioSummary& summary) const {
    if (summary.codecs.empty() && !seconds.empty()) summary.shortest_s = seconds.front();
    for (const double length_s : seconds) {
      summary.seconds += length_s;
      summary.shortest_s = std::min(summary.shortest_s, length_s);
      summary.longest_s = std::max(summary.longest_s, length_s);
    }
    for (const Run& run : runs) {
      summary.sample_rates_hz[run.sample_rate_hz] += run.rows;
      summary.channels[run.channels] += run.rows;
      summary.codecs[std::string(run.codec)] += run.rows;
    }
    for (const std::uint64_t row : overlong) summary.overlong.add(row);
  }
};

Block locate_rows(const FileTable& table, const SpanOf& span_of, const PlainRows& plain, std::uint64_t first,
                  std::uint64_t count) {
  std::vector<std::optional<TimeSpan>> spans;
  if (plain.spans) spans = plain.spans(first, count);
  spans.resize(count);
  Block block{.clips = std::vector<Clip>(count)};
  block.seconds.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t row = first + i;
    const std::optional<std::string_view> stored = table.find_scan(row);
    if (!stored) continue;
    try {
      const AudioScan scan(*stored);
      const std::optional<TimeSpan>& span = spans[i];
      const Located located = locate(table, row, scan.format, span ? *span : span_in(span_of, row));
      block.clips[i] = located.clip;
      block.add(row, located, scan);
    } catch (const DataError&) {
      continue;  // Reading the row reports it.
    }
  }
  return block;
}

Json write_clips(IndexWriter& writer, const FileTable& table, const SpanOf& span_of, const PlainRows& plain) {
  const std::uint64_t rows = table.files().metas->rows();
  const std::uint64_t grain = plain.spans ? 2048 : 512;
  AudioSummary summary;
  RunningChecksum identity;
  SectionWriter& large = writer.section("large");
  std::vector<std::uint64_t> words;
  ordered_for((rows + grain - 1) / grain, 1,
              [&](std::uint64_t i) {
                return locate_rows(table, span_of, plain, i * grain, std::min(grain, rows - (i * grain)));
              },
              [&](std::uint64_t i, const Block& block) {
                words.clear();
                for (const Clip& clip : block.clips) {
                  if (clip.frames == 0) summary.unreadable.add((i * grain) + words.size());
                  words.push_back(ClipWord::of(clip, large));
                }
                writer.section("clips").append(std::as_bytes(std::span(words)));
                identity.add(std::as_bytes(std::span(block.clips)));
                block.add_to(summary);
              });
  return {{"audio", summary}, {"identity", checksum(record_bytes(identity.value()), table.identity())}};
}

class AudioFiles : public AudioColumn {
 public:
  AudioFiles(RowFiles files, SpanOf span_of, const OpenOptions& options, const PlainRows& plain)
      : table_(std::move(files), {.kind = fmt::format("audio-{}", kAudioScanVersion), .scan = scan_audio},
               options, plain.paths),
        span_of_(std::move(span_of)),
        index_(open_index(
            {.source = table_.files().source,
             .kind = "clips-3 " + table_.key(),
             .inputs = table_.version(),
             .build = [&](IndexWriter& writer) { return write_clips(writer, table_, span_of_, plain); }},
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
    const Clip stored = ClipWord::to_clip(index_->records<std::uint64_t>("clips")[row], *index_);
    if (stored.frames > 0) return stored;
    // The index keeps no messages: locating the row again throws its fault.
    const AudioFormat file = AudioScan(table_.scan(row)).format;
    return locate(table_, row, file, span_in(span_of_, row)).clip;
  }

  FileTable table_;
  SpanOf span_of_;
  IndexPtr index_;
  AudioSummary summary_;
};

}  // namespace

std::unique_ptr<AudioColumn> open_audio_files(RowFiles files, SpanOf span_of, const OpenOptions& options,
                                              const PlainRows& plain) {
  return std::make_unique<AudioFiles>(std::move(files), std::move(span_of), options, plain);
}

}  // namespace shardwave
