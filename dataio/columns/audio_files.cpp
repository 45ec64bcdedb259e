#include "shardwave/dataio/columns/audio_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <mutex>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columns/chosen_channels.h"
#include "shardwave/dataio/columns/cut_clips.h"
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
};

/// A clip with its ChannelChoice::order.
struct OrderedClip {
  Clip clip;
  std::vector<int> order;

  AudioFormat format_in(AudioFormat file) const {
    const int kept = order.empty() ? std::popcount(clip.channels) : static_cast<int>(order.size());
    return {clip.frames, file.sample_rate_hz, kept == 0 ? file.channels : kept};
  }
};

/// The index has one word for each row. Most clips fit into it; the others are in a list that it points into.
class ClipWord {
 public:
  static std::uint64_t of(const Clip& clip, std::span<const int> order, SectionWriter& large,
                          SectionWriter& orders) {
    const auto first = static_cast<std::uint64_t>(clip.first);
    const auto frames = static_cast<std::uint64_t>(clip.frames);
    if (clip.channels == 0 && order.empty() && first >> 32U == 0 && frames >> 31U == 0)
      return frames << 32U | first;
    large.add(Listed{clip, orders.size() / sizeof(int), order.size()});
    orders.append(std::as_bytes(order));
    return kListed | ((large.size() / sizeof(Listed)) - 1);
  }

  static OrderedClip to_clip(std::uint64_t word, const Index& index) {
    if ((word & kListed) == 0)
      return {{static_cast<std::uint32_t>(word), static_cast<std::int64_t>(word >> 32U)}};
    const Listed& listed = index.records<Listed>("large")[word & ~kListed];
    const std::span<const int> order = index.records<int>("orders").range(listed.order_at, listed.order_size);
    return {listed.clip, {order.begin(), order.end()}};
  }

 private:
  struct Listed {
    Clip clip;
    std::uint64_t order_at = 0;
    std::uint64_t order_size = 0;
  };

  static constexpr std::uint64_t kListed = std::uint64_t{1} << 63U;
};

/// The fault of a row whose times do not fit its file.
class MisfitTimes : public DataError {
 public:
  MisfitTimes(const DataError& fault, bool was_read) : DataError(fault), was_readable(was_read) {}

  /// By 0.1.0.
  bool was_readable;
};

struct Located : OrderedClip {
  bool overlong = false;
  bool is_reread = false;
};

TimeSpan span_for(const SpanOf& span_of, std::uint64_t row, const AudioFormat& file) {
  return span_of ? naming_row(row, [&] { return span_of(row, file); }) : TimeSpan{};
}

/// Whether a span that runs far past the end of the file would lie within it in milliseconds or samples.
bool suggests_another_unit(const TimeSpan& span, const AudioFormat& file) {
  if (!span.may_have_another_unit()) return false;
  const double times_file = (*span.offset_s + *span.duration_s) / file.seconds();
  return times_file > 2 && times_file <= 1.01 * std::max(file.sample_rate_hz, 48'000) &&
         !(*span.offset_s == 0 && is_as_long_as(span, file));
}

/// std::round, which is a call into libm.
double rounded(double value) {
  if (!(value >= 0 && value < 1e15)) return std::round(value);
  const auto whole = static_cast<std::int64_t>(value);
  return static_cast<double>(whole + (value - static_cast<double>(whole) >= 0.5 ? 1 : 0));
}

[[gnu::always_inline]] inline Located locate(const FileTable& table, const RowSpans& spans, std::uint64_t row,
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
    throw MisfitTimes({table.files().metas->place(row),
                       fmt::format("the offset of {} s lies outside {}, which lasts {:.6g} s", offset_s,
                                   table.cell(row).file, file.seconds()),
                       spans.remedy},
                      false);
  }
  if (suggests_another_unit(span, file)) {
    throw MisfitTimes({table.files().metas->place(row),
                       fmt::format("the end at {} s lies far outside {}, which lasts {:.6g} s",
                                   offset_s + *span.duration_s, table.cell(row).file, file.seconds()),
                       spans.remedy},
                      true);
  }
  const double duration_s = span.duration_s.value_or(file.seconds() - offset_s);
  const bool whole =
      !span.duration_s || (!span.offset_s && std::abs(duration_s - file.seconds()) <= kRoundingS);
  const double frames = whole ? left : std::min(rounded(duration_s * file.sample_rate_hz), left);
  if (!(frames >= 1)) {
    throw DataError(table.files().metas->place(row),
                    fmt::format("a duration of {} s holds no audio", duration_s), "fix or remove the row");
  }
  const Clip clip{static_cast<std::int64_t>(first), static_cast<std::int64_t>(frames), span.channels.kept};
  return {{clip, span.channels.order},
          offset_s + duration_s > file.seconds() + kOverlongS,
          !span.channels.order.empty() || (spans.was_whole ? clip.frames != file.frames : span.is_reread)};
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
  /// By position in `clips`, for those that have one.
  std::map<std::size_t, std::vector<int>> orders;
  std::vector<std::uint64_t> misfits;
  bool is_reread = false;

  void add(std::uint64_t row, const Located& located, const AudioScan& scan) {
    const AudioFormat format = located.format_in(scan.format);
    seconds.push_back(format.seconds());
    if (runs.empty() || runs.back().sample_rate_hz != format.sample_rate_hz ||
        runs.back().channels != format.channels || runs.back().codec != scan.codec) {
      runs.push_back({format.sample_rate_hz, format.channels, scan.codec});
    }
    ++runs.back().rows;
    if (located.overlong) overlong.push_back(row);
    is_reread = is_reread || located.is_reread;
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

Block locate_rows(const FileTable& table, const RowSpans& row_spans, const PlainRows& plain,
                  std::uint64_t first, std::uint64_t count) {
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
      const Located located =
          span ? locate(table, row_spans, row, scan.format, *span)
               : locate(table, row_spans, row, scan.format, span_for(row_spans.of, row, scan.format));
      block.clips[i] = located.clip;
      if (!located.order.empty()) block.orders[i] = located.order;
      block.add(row, located, scan);
    } catch (const MisfitTimes& misfit) {
      block.misfits.push_back(row);
      block.is_reread = block.is_reread || row_spans.was_whole || misfit.was_readable;
    } catch (const DataError&) {
      block.is_reread = block.is_reread || row_spans.was_whole;
      // Reading the row reports it.
    }
  }
  return block;
}

Json write_clips(IndexWriter& writer, const FileTable& table, const RowSpans& spans, const PlainRows& plain) {
  const std::uint64_t rows = table.files().metas->rows();
  const std::uint64_t grain = plain.spans ? 2048 : 512;
  AudioSummary summary;
  RunningChecksum identity;
  std::uint64_t of_orders = 0;
  SectionWriter& large = writer.section("large");
  SectionWriter& orders = writer.section("orders");
  std::vector<std::uint64_t> words;
  RowTally misfits;
  bool is_reread = false;
  ordered_for(
      (rows + grain - 1) / grain, 1,
      [&](std::uint64_t i) {
        return locate_rows(table, spans, plain, i * grain, std::min(grain, rows - (i * grain)));
      },
      [&](std::uint64_t i, const Block& block) {
        words.clear();
        for (const Clip& clip : block.clips) {
          if (clip.frames == 0) summary.unreadable.add((i * grain) + words.size());
          const auto order = block.orders.find(words.size());
          words.push_back(ClipWord::of(
              clip, order == block.orders.end() ? std::span<const int>() : order->second, large, orders));
        }
        writer.section("clips").append(std::as_bytes(std::span(words)));
        identity.add(std::as_bytes(std::span(block.clips)));
        for (const auto& [at, order] : block.orders)
          of_orders = checksum(std::as_bytes(std::span(order)), of_orders + (i * grain) + at);
        for (const std::uint64_t row : block.misfits) misfits.add(row);
        is_reread = is_reread || block.is_reread;
        block.add_to(summary);
      });
  return {{"audio", summary},
          {"identity", checksum(record_bytes(identity.value()), table.identity() + of_orders)},
          {"reread", is_reread},
          {"misfit", 2 * misfits.count > rows ? Json(misfits.first) : Json()}};
}

class AudioFiles : public ExcerptColumn {
 public:
  AudioFiles(RowFiles files, RowSpans spans, const OpenOptions& options, const PlainRows& plain)
      : table_(std::move(files), {.kind = fmt::format("audio-{}", kAudioScanVersion), .scan = scan_audio},
               options, plain.paths),
        spans_(std::move(spans)),
        index_(
            open_index({.source = table_.files().source,
                        .kind = fmt::format("clips-4 {} {} {}", table_.key(), spans_.key, spans_.was_whole),
                        .inputs = table_.version() + spans_.version,
                        .build = [&](IndexWriter& writer) { return build(writer, plain); }},
                       options)),
        summary_(index_->summary().at("audio")) {
    if (!options.old_reading && !index_->summary().at("misfit").is_null())
      refuse(index_->summary().at("misfit"));
  }

  bool is_reread() const override { return index_->summary().at("reread"); }
  std::uint64_t identity() const override { return index_->summary().at("identity"); }
  std::uint64_t stored_bytes() const override { return table_.stored_bytes(); }
  const AudioSummary& summary() const override { return summary_; }
  const FileTable* files() const override { return &table_; }

  AudioFormat format(std::uint64_t row) const override {
    return clip(row).format_in(AudioScan(table_.scan(row)).format);
  }

  FileExcerpt excerpt(std::uint64_t row) const override {
    const Clip wanted = clip(row).clip;
    const AudioFormat file = AudioScan(table_.scan(row)).format;
    const auto seconds = [&](std::int64_t frames) {
      return static_cast<double>(frames) / file.sample_rate_hz;
    };
    return {seconds(wanted.first), seconds(wanted.frames), seconds(file.frames)};
  }

  TimeSpan span_in(std::uint64_t row, const AudioFormat& file) const override {
    return span_for(spans_.of, row, file);
  }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    auto [wanted, order] = clip(row);
    auto decoder = open_audio(storage.open(table_.cell(row)), AudioScan(table_.scan(row)));
    for (std::uint64_t left = wanted.channels; left != 0; left &= left - 1)
      order.push_back(std::countr_zero(left));
    if (!order.empty()) decoder = with_chosen_channels(std::move(decoder), std::move(order));
    return excerpt_of(std::move(decoder), wanted.first, wanted.frames);
  }

 private:
  /// Null if the spans stand as they are.
  const SpanOf& revised() const {
    const std::scoped_lock lock(mutex_);
    if (!revised_) revised_ = spans_.revised ? spans_.revised(table_) : nullptr;
    return *revised_;
  }

  Json build(IndexWriter& writer, const PlainRows& plain) const {
    if (!revised()) return write_clips(writer, table_, spans_, plain);
    RowSpans spans = spans_;
    spans.of = revised();
    return write_clips(writer, table_, spans, {});
  }

  OrderedClip clip(std::uint64_t row) const {
    OrderedClip stored = ClipWord::to_clip(index_->records<std::uint64_t>("clips")[row], *index_);
    if (stored.clip.frames > 0) return stored;
    // The index keeps no messages: locating the row again throws its fault.
    const AudioFormat file = AudioScan(table_.scan(row)).format;
    const Located located =
        locate(table_, spans_, row, file, span_for(revised() ? revised() : spans_.of, row, file));
    return {located.clip, located.order};
  }

  /// If most times cannot be meant as they were read, those that happen to fit are wrong too.
  void refuse(std::uint64_t first_misfit) const {
    try {
      clip(first_misfit);
    } catch (const DataError& fault) {
      throw DataError(
          fault.place(), fault.finding() + ", and most rows fit no better",
          fault.remedy() + fmt::format(" ({} keeps the rows that fit)", option("old_reading", "true")));
    }
  }

  FileTable table_;
  RowSpans spans_;
  mutable std::mutex mutex_;
  mutable std::optional<SpanOf> revised_;
  IndexPtr index_;
  AudioSummary summary_;
};

}  // namespace

std::unique_ptr<AudioColumn> open_audio_files(RowFiles files, RowSpans spans, const OpenOptions& options,
                                              const PlainRows& plain) {
  return std::make_unique<AudioFiles>(std::move(files), std::move(spans), options, plain);
}

}  // namespace shardwave
