#include "shardwave/dataio/columns/audio_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <string_view>
#include <utility>

#include "shardwave/dataio/audio/audio_file.h"
#include "shardwave/dataio/columns/chosen_channels.h"
#include "shardwave/dataio/columns/clip_index.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

FileScanner audio_scanner() {
  const auto is_in_packets = [](std::string_view head) {
    return std::ranges::any_of(std::array{"fLaC", "OggS", "ID3", "\xFF"},
                               [&](const char* start) { return head.starts_with(start); });
  };
  return {.kind = fmt::format("audio-{}", kAudioScanVersion), .scan = scan_audio, .reads_all = is_in_packets};
}

/// One from each of `count` equal stretches, at places that fall in with no period of the rows.
std::vector<std::uint64_t> scattered_rows(std::uint64_t rows, std::uint64_t count) {
  std::vector<std::uint64_t> chosen;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t first = i * rows / count;
    if (const std::uint64_t end = (i + 1) * rows / count; end > first)
      chosen.push_back(first + RandomKey(i).below(end - first));
  }
  return chosen;
}

/// A decoder with the scan that it reads from.
class HoldingScan : public AudioDecoder {
 public:
  HoldingScan(HeldScan scan, std::unique_ptr<AudioDecoder> inner)
      : scan_(std::move(scan)), inner_(std::move(inner)) {}

  AudioFormat format() const override { return inner_->format(); }
  Speakers speakers() const override { return inner_->speakers(); }
  void read(std::int64_t first, const Planar& out) override { inner_->read(first, out); }
  void will_read(std::int64_t first, std::int64_t frames) override { inner_->will_read(first, frames); }

 private:
  HeldScan scan_;
  std::unique_ptr<AudioDecoder> inner_;
};

class AudioFiles : public ExcerptColumn {
 public:
  AudioFiles(RowFiles files, RowSpans spans, const OpenOptions& options, const PlainRows& plain)
      : table_(std::move(files), audio_scanner(), options, plain.paths),
        spans_(std::move(spans)),
        options_(options) {
    if (table_.is_scanned() || has_doubtful_times()) {
      clips(plain);
    } else {
      stated_identity(plain);
    }
  }

  bool is_reread() const override { return clips().index->summary().at("reread"); }
  std::uint64_t identity() const override { return clips().index->summary().at("identity"); }
  std::uint64_t listed_identity() const override {
    const Clips* all = clips_.find();
    return all != nullptr ? all->index->summary().at("listed").get<std::uint64_t>() : stated_identity({});
  }
  std::uint64_t stored_bytes() const override { return table_.stored_bytes(); }
  bool is_scanned() const override { return clips_.find() != nullptr; }
  const AudioSummary& summary() const override { return clips().summary; }
  const FileTable* files() const override { return &table_; }

  const AudioSummary& quick_summary() const override {
    if (is_scanned()) return summary();
    const AudioSummary& some = quick_summary_.get([&] { return summarise_some(); });
    return some.channels.empty() ? summary() : some;
  }

  AudioFormat format(std::uint64_t row) const override {
    const AudioFormat file = file_of(row);
    return clip(row, file).format_in(file);
  }

  FileExcerpt excerpt(std::uint64_t row) const override {
    const AudioFormat file = file_of(row);
    const Clip wanted = clip(row, file).clip;
    const auto seconds = [&](std::int64_t frames) {
      return static_cast<double>(frames) / file.sample_rate_hz;
    };
    return {seconds(wanted.first), seconds(wanted.frames), seconds(file.frames)};
  }

  TimeSpan span_in(std::uint64_t row, const AudioFormat& file) const override {
    return span_for(spans_.of, row, file);
  }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    const HeldScan held = table_.held_scan(row);
    const AudioScan scan(held.bytes);
    auto [wanted, order] = clip(row, scan.format);
    auto decoder = open_audio(storage.open(table_.cell(row)), scan);
    if (held.holder) decoder = std::make_unique<HoldingScan>(held, std::move(decoder));
    for (std::uint64_t left = wanted.channels; left != 0; left &= left - 1)
      order.push_back(std::countr_zero(left));
    if (!order.empty()) decoder = with_chosen_channels(std::move(decoder), std::move(order));
    return excerpt_of(std::move(decoder), wanted.first, wanted.frames);
  }

 private:
  struct Clips {
    IndexPtr index;
    AudioSummary summary = index->summary().at("audio");
  };

  std::uint64_t rows() const { return table_.files().metas->rows(); }
  AudioFormat file_of(std::uint64_t row) const { return AudioScan(table_.held_scan(row).bytes).format; }

  /// Null if the spans stand as they are.
  const SpanOf& revised() const {
    return revised_.get([&] { return spans_.revised ? spans_.revised(table_) : nullptr; });
  }

  std::uint64_t stated_identity(const PlainRows& plain) const {
    return stated_identity_.get([&] {
      const std::uint64_t of_spans =
          spans_.listed_identity ? *spans_.listed_identity : kept_identity_of_spans(plain);
      return checksum(record_bytes(of_spans + (revised() ? 1 : 0)), table_.listed_identity());
    });
  }

  std::uint64_t kept_identity_of_spans(const PlainRows& plain) const {
    if (!spans_.of) return 0;
    const Metas& metas = *table_.files().metas;
    if (table_.is_scanned()) return identity_of_spans(metas, spans_.of, plain);  // The clips' index keeps it.
    const auto build = [&](IndexWriter& /*writer*/) {
      return Json{{"identity", identity_of_spans(metas, spans_.of, plain)}};
    };
    return open_index({.source = table_.files().source,
                       .kind = fmt::format("spans-1 {} {}", table_.key(), spans_.key),
                       .inputs = metas.identity() + spans_.version,
                       .build = build},
                      options_)
        ->summary()
        .at("identity");
  }

  /// Scans all files.
  const Clips& clips(const PlainRows& plain = {}) const {
    return clips_.get([&] {
      const IndexPtr index =
          open_index({.source = table_.files().source,
                      .kind = fmt::format("clips-5 {} {} {}", table_.key(), spans_.key, spans_.was_whole),
                      .inputs = table_.version() + spans_.version,
                      .build = [&](IndexWriter& writer) { return build(writer, plain); }},
                     options_);
      if (!options_.old_reading && !index->summary().at("misfit").is_null())
        refuse(index->summary().at("misfit"));
      return Clips{index};
    });
  }

  Json build(IndexWriter& writer, const PlainRows& plain) const {
    RowSpans spans = spans_;
    if (revised()) spans.of = revised();
    Json summary = write_clips(writer, table_, spans, revised() ? PlainRows{} : plain);
    summary["listed"] = stated_identity(plain);
    return summary;
  }

  OrderedClip clip(std::uint64_t row, const AudioFormat& file) const {
    if (const Clips* all = clips_.find()) {
      // The index keeps no messages: locating the row again throws its fault.
      if (OrderedClip stored = clip_in(*all->index, row); stored.clip.frames > 0) return stored;
    }
    return locate_clip(table_, spans_, row, file, span_for(revised() ? revised() : spans_.of, row, file));
  }

  AudioSummary summarise_some() const {
    const std::vector<std::uint64_t> chosen = scattered_rows(rows(), 4);
    std::vector<std::optional<AudioFormat>> formats(chosen.size());
    for_each_waiting(chosen.size(), [&](std::uint64_t i) {
      try {
        formats[i] = format(chosen[i]);
      } catch (const DataError&) {
        return;  // Reading the row reports it.
      }
    });
    AudioSummary some;
    for (const std::optional<AudioFormat>& found : formats) {
      if (found) some.add(*found, "");
    }
    return some;
  }

  /// Only times that start somewhere can lie outside a file.
  bool may_misfit(std::uint64_t row) const {
    try {
      const TimeSpan span = span_in(row, kAnyFile);
      return span.offset_s.value_or(0) != 0 || span.may_have_another_unit();
    } catch (const DataError&) {
      return true;
    }
  }

  /// Whether all rows must be located to tell if refuse() is due. Were most of them misfits, a sample of this
  /// size would miss them all once in a million times at most.
  bool has_doubtful_times() const {
    if (!spans_.of || options_.old_reading) return false;
    const std::vector<std::uint64_t> chosen = scattered_rows(rows(), 20);
    std::atomic<bool> has_misfit = false;
    for_each_waiting(chosen.size(), [&](std::uint64_t i) {
      try {
        if (may_misfit(chosen[i])) format(chosen[i]);
      } catch (const MisfitTimes&) {
        has_misfit = true;
      } catch (const DataError&) {
        return;  // Reading the row reports it.
      }
    });
    return has_misfit;
  }

  /// If most times cannot be meant as they were read, those that happen to fit are wrong too.
  void refuse(std::uint64_t first_misfit) const {
    try {
      format(first_misfit);
    } catch (const DataError& fault) {
      throw DataError(
          fault.place(), fault.finding() + ", and most rows fit no better",
          fault.remedy() + fmt::format(" ({} keeps the rows that fit)", option("old_reading", "true")));
    }
  }

  FileTable table_;
  RowSpans spans_;
  OpenOptions options_;
  Lazy<SpanOf> revised_;
  Lazy<std::uint64_t> stated_identity_;
  Lazy<AudioSummary> quick_summary_;
  Lazy<Clips> clips_;
};

}  // namespace

std::unique_ptr<AudioColumn> open_audio_files(RowFiles files, RowSpans spans, const OpenOptions& options,
                                              const PlainRows& plain) {
  return std::make_unique<AudioFiles>(std::move(files), std::move(spans), options, plain);
}

}  // namespace shardwave
