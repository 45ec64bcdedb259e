#include "shardwave/dataio/formats/lhotse/composed_audio.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/formats/lhotse/cut_decoder.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

/// A cut that is refused has no frames.
struct CutRecord {
  AudioFormat format;
  std::uint64_t first_part = 0;
  std::uint64_t parts = 0;
};

struct PartRecord {
  std::uint64_t row = 0;
  TextRef path;
  std::uint64_t kept_channels = 0;
  std::int64_t listed_channels = 0;
  /// A file that is no longer than this does not hold the part.
  std::int64_t least_microseconds = 0;
};

CutPlan plan_of_row(const Metas& cuts, std::uint64_t row, const Storage* storage = nullptr) {
  return plan_of_cut(CutFields(cuts, row), some_fields(cuts, row, fields_of_cut_plans(), storage));
}

CutPlan plan_or_nothing(const Metas& cuts, std::uint64_t row) {
  try {
    return plan_of_row(cuts, row);
  } catch (const DataError&) {
    return {};  // Reading the row reports it.
  }
}

bool has_composed_cut(const Metas& cuts) {
  constexpr std::uint64_t kRowsAtOnce = 1U << 14U;
  bool is_found = false;
  for (std::uint64_t first = 0; first < cuts.rows() && !is_found; first += kRowsAtOnce) {
    ordered_for(
        std::min(kRowsAtOnce, cuts.rows() - first), 256,
        [&](std::uint64_t i) { return plan_or_nothing(cuts, first + i); },
        [&](std::uint64_t, const CutPlan& plan) {
          is_found = is_found || (plan.sound.format.frames > 0 && !plan.is_plain());
        });
  }
  return is_found;
}

Json write_cuts(IndexWriter& writer, const Metas& cuts) {
  std::uint64_t parts = 0;
  AudioSummary stated;
  const auto try_plan = [&](std::uint64_t row) { return plan_or_nothing(cuts, row); };
  ordered_for(cuts.rows(), 256, try_plan, [&](std::uint64_t row, const CutPlan& plan) {
    writer.section("cuts").add(CutRecord{plan.sound.format, parts, plan.parts.size()});
    if (plan.sound.format.frames == 0) return;
    stated.add(plan.sound.format, "lhotse");
    parts += plan.parts.size();
    for (const CutPart& part : plan.parts) {
      writer.section("parts").add(PartRecord{
          row, writer.section("paths").add_text(part.file.path), part.file.choice.kept, part.file.choice.of,
          frames_in(std::max(part.offset_s, part.end_s - kLhotseToleranceS), 1e6)});
    }
  });
  return {{"stated", stated}};
}

class PartMetas : public Metas {
 public:
  PartMetas(std::shared_ptr<const Metas> cuts, IndexPtr index)
      : cuts_(std::move(cuts)), index_(std::move(index)), parts_(index_->records<PartRecord>("parts")) {}

  std::uint64_t rows() const override { return parts_.size(); }
  std::vector<FieldSummary> fields() const override { return {}; }
  Json row(std::uint64_t /*row*/) const override { return Json::object(); }
  Place place(std::uint64_t row) const override { return cuts_->place(parts_[row].row); }
  std::uint64_t identity() const override { return checksum("parts", cuts_->identity()); }

  std::string path_of(std::uint64_t row) const {
    return std::string(parts_[row].path.in(index_->records<char>("paths")));
  }
  TimeSpan span_of(std::uint64_t row) const {
    return {
        .channels = {.of = static_cast<int>(parts_[row].listed_channels), .kept = parts_[row].kept_channels}};
  }

 private:
  std::shared_ptr<const Metas> cuts_;
  IndexPtr index_;
  Records<PartRecord> parts_;
};

class ComposedAudio : public AudioColumn {
 public:
  ComposedAudio(std::string manifest, std::shared_ptr<const Metas> cuts, IndexPtr index,
                const OpenCutFiles& open_files, OpenOptions options)
      : manifest_(std::move(manifest)),
        cuts_(std::move(cuts)),
        index_(std::move(index)),
        records_(index_->records<CutRecord>("cuts")),
        part_records_(index_->records<PartRecord>("parts")),
        stated_(index_->summary().at("stated")),
        parts_(std::make_shared<const PartMetas>(cuts_, index_)),
        options_(std::move(options)) {
    if (parts_->rows() == 0) return;
    files_ =
        open_files({parts_, [parts = parts_](std::uint64_t row) { return parts->path_of(row); },
                    [parts = parts_](std::uint64_t row, const AudioFormat&) { return parts->span_of(row); }});
  }

  std::uint64_t identity() const override { return with_cuts(files_ ? files_->identity() : 0); }
  std::uint64_t listed_identity() const override { return with_cuts(files_ ? files_->listed_identity() : 0); }
  std::uint64_t stored_bytes() const override { return files_ ? files_->stored_bytes() : 0; }
  bool is_scanned() const override { return !files_ || files_->is_scanned(); }
  bool is_reread() const override { return true; }
  CellEncoding stored_as() const override { return CellEncoding::kRaw; }

  AudioFormat format(std::uint64_t row) const override {
    const CutRecord& cut = records_[row];
    // The index keeps no messages: planning the row again throws its fault.
    if (cut.format.frames == 0) plan_of_row(*cuts_, row);
    for (std::uint64_t part = cut.first_part; part < cut.first_part + cut.parts; ++part) {
      const double seconds = naming_row(row, [&] { return files_->as_audio()->format(part); }).seconds();
      if (seconds * 1e6 > static_cast<double>(part_records_[part].least_microseconds)) continue;
      throw DataError(cuts_->place(row),
                      fmt::format("the cut runs past the end of {}, which lasts {:.6g} s",
                                  parts_->path_of(part), seconds),
                      "make the manifest again from the files as they are now");
    }
    return cut.format;
  }

  std::unique_ptr<AudioDecoder> open(std::uint64_t row, const Storage& storage) const override {
    format(row);
    return decoder_of_cut(plan_of_row(*cuts_, row, &storage), [&](std::size_t part) {
      return files_->as_audio()->open(records_[row].first_part + part, storage);
    });
  }

  const AudioSummary& quick_summary() const override { return is_scanned() ? summary() : stated_; }
  const AudioSummary& summary() const override {
    return summary_.get([&]() -> AudioSummary {
      const IndexRequest request{.source = manifest_,
                                 .kind = "lhotse-summary-1 " + cuts_->skipped_rows_key(),
                                 .inputs = identity(),
                                 .build = [&](IndexWriter&) { return Json{{"audio", summarise()}}; }};
      return open_index(request, options_)->summary().at("audio");
    });
  }

 private:
  std::uint64_t with_cuts(std::uint64_t of_files) const {
    return checksum(record_bytes(of_files), cuts_->identity());
  }

  AudioSummary summarise() const {
    AudioSummary all;
    for (std::uint64_t row = 0; row < records_.size(); ++row) {
      try {
        all.add(format(row), "lhotse");
      } catch (const DataError&) {
        all.unreadable.add(row);
      }
    }
    return all;
  }

  std::string manifest_;
  std::shared_ptr<const Metas> cuts_;
  IndexPtr index_;
  Records<CutRecord> records_;
  Records<PartRecord> part_records_;
  AudioSummary stated_;
  std::shared_ptr<const PartMetas> parts_;
  OpenOptions options_;
  /// Null if all cuts are padding.
  std::shared_ptr<const Column> files_;
  Lazy<AudioSummary> summary_;
};

}  // namespace

std::shared_ptr<const Column> open_composed_audio(const std::string& manifest,
                                                  std::shared_ptr<const Metas> cuts,
                                                  const OpenCutFiles& open_files,
                                                  const OpenOptions& options) {
  const auto index_of = [&](const char* kind, const std::function<Json(IndexWriter&)>& build) {
    return open_index({.source = manifest,
                       .kind = fmt::format("{} {}", kind, cuts->skipped_rows_key()),
                       .inputs = cuts->identity(),
                       .build = build},
                      options);
  };
  const auto look = [&](IndexWriter& /*writer*/) { return Json{{"is_composed", has_composed_cut(*cuts)}}; };
  if (index_of("lhotse-kinds-1", look)->summary().at("is_composed") == false) return nullptr;
  IndexPtr index = index_of("lhotse-cuts-1", [&](IndexWriter& writer) { return write_cuts(writer, *cuts); });
  return std::make_shared<ComposedAudio>(manifest, std::move(cuts), std::move(index), open_files, options);
}

}  // namespace shardwave
