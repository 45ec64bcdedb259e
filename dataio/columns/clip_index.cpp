#include "shardwave/dataio/columns/clip_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columns/cut_clips.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"

namespace shardwave {
namespace {

/// Manifests round durations, so one this near the file's, with no offset, means the whole file.
constexpr double kRoundingS = 0.01;
/// Decoders disagree on the length of lossy files by less than this.
constexpr double kOverlongS = 0.05;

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

struct Located : OrderedClip {
  bool overlong = false;
  bool is_reread = false;
};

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

/// 0 for a row that states nothing.
std::uint64_t identity_of_span(const TimeSpan& span, std::uint64_t row) {
  const ChannelChoice& channels = span.channels;
  if (!span.offset_s && !span.duration_s && channels.kept == 0 && channels.order.empty()) return 0;
  const auto bits = [](std::optional<double> seconds) {
    return std::bit_cast<std::uint64_t>(seconds.value_or(-1));
  };
  return checksum(
      std::as_bytes(std::span(channels.order)),
      checksum(record_bytes(std::array{row, bits(span.offset_s), bits(span.duration_s), channels.kept})));
}

}  // namespace

TimeSpan span_for(const SpanOf& span_of, std::uint64_t row, const AudioFormat& file) {
  return span_of ? naming_row(row, [&] { return span_of(row, file); }) : TimeSpan{};
}

OrderedClip locate_clip(const FileTable& table, const RowSpans& spans, std::uint64_t row,
                        const AudioFormat& file, const TimeSpan& span) {
  const Located located = locate(table, spans, row, file, span);
  return {located.clip, located.order};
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

OrderedClip clip_in(const Index& index, std::uint64_t row) {
  return ClipWord::to_clip(index.records<std::uint64_t>("clips")[row], index);
}

std::uint64_t identity_of_spans(const Metas& metas, const SpanOf& span_of, const PlainRows& plain) {
  constexpr std::uint64_t kGrain = 2048;
  const auto of_block = [&](std::uint64_t block) {
    const std::uint64_t first = block * kGrain;
    const std::uint64_t count = std::min(kGrain, metas.rows() - first);
    std::vector<std::optional<TimeSpan>> spans;
    if (plain.spans) spans = plain.spans(first, count);
    spans.resize(count);
    std::uint64_t sum = 0;
    for (std::uint64_t row = first; row < first + count; ++row) {
      try {
        const std::optional<TimeSpan>& span = spans[row - first];
        sum += identity_of_span(span ? *span : span_of(row, kAnyFile), row);
      } catch (const DataError&) {
        // Its times may make sense in its own file.
        sum += checksum(to_text(metas.row(row)), row);
      }
    }
    return sum;
  };
  std::uint64_t identity = 0;
  ordered_for((metas.rows() + kGrain - 1) / kGrain, 1, of_block,
              [&](std::uint64_t /*block*/, std::uint64_t sum) { identity += sum; });
  return identity;
}

}  // namespace shardwave
