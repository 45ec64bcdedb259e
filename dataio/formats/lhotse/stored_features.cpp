#include "shardwave/dataio/formats/lhotse/stored_features.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>
#include <utility>

#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/formats/lhotse/feature_pieces.h"
#include "shardwave/dataio/index/index_store.h"

namespace shardwave {
namespace {

/// As in FeaturePlan. A cut that is refused has no frames.
struct FeatureRecord {
  std::int64_t first = 0;
  std::int64_t stored_frames = 0;
  std::int64_t frames = 0;
  std::int32_t bins = 0;
  std::uint32_t padding_bits = 0;
  std::uint64_t first_piece = 0;
  std::uint64_t pieces = 0;
};

FeaturePlan features_of_row(const Metas& cuts, std::uint64_t row) {
  return plan_of_features(CutFields(cuts, row), some_fields(cuts, row, fields_of_feature_plans()));
}

/// Like the paths of audio, they start at the manifest or else in the working directory.
std::filesystem::path base_of_features(const std::filesystem::path& manifest,
                                       const std::filesystem::path& working, const Metas& cuts) {
  for (std::uint64_t row = 0; row < std::min<std::uint64_t>(cuts.rows(), 8); ++row) {
    try {
      const std::string path = features_of_row(cuts, row).path;
      for (const std::filesystem::path& base : {manifest.parent_path(), working}) {
        if (!path.empty() && is_offered(path_from(base, path))) return base;
      }
    } catch (const DataError&) {
      continue;  // The column reports it.
    }
  }
  return manifest.parent_path();
}

class StoredFeatures : public ArrayColumn {
 public:
  StoredFeatures(const RowFiles& files, const OpenOptions& options)
      : cuts_(files.metas),
        files_(files, {.kind = "features-1", .scan = [](const ByteSourcePtr&) { return std::string(); }},
               options),
        index_(open_index({.source = files.source,
                           .kind = "lhotse-features-1 " + files_.key(),
                           .inputs = files_.listed_version() + cuts_->identity(),
                           .build = [this](IndexWriter& writer) { return write_index(writer); }},
                          options)),
        records_(index_->records<FeatureRecord>("rows")) {
    const Json& noted = index_->summary();
    summary_ = {.dtype = DType::kFloat32, .shape = Shape{-1, noted.at("bins").get<std::int64_t>()}};
    if (noted.at("rate").is_array()) summary_.rate = Rate{noted.at("rate").at(0), noted.at("rate").at(1)};
    unreadable_ = {.count = noted.at("unreadable"), .first = noted.at("first_unreadable")};
  }

  std::uint64_t identity() const override {
    return checksum(record_bytes(files_.listed_identity()), cuts_->identity());
  }
  std::uint64_t stored_bytes() const override { return files_.stored_bytes(); }
  const ArraySummary& summary() const override { return summary_; }
  RowTally unreadable() const override { return unreadable_; }
  void check_row(std::uint64_t row) const override { record_of(row); }

  Shape shape(std::uint64_t row, const Storage& /*storage*/) const override {
    const FeatureRecord& record = record_of(row);
    return {record.frames, record.bins};
  }

  Array read(std::uint64_t row, const Storage& storage) const override {
    return read_stretch(row, {}, storage);
  }

  Array read_stretch(std::uint64_t row, const StretchOrAll& stretch, const Storage& storage) const override {
    const FeatureRecord& record = record_of(row);
    const auto [axis, first, count] = in_time(record, stretch);
    const Array out(DType::kFloat32, {count, record.bins});
    std::ranges::fill(out.values<float>(), std::bit_cast<float>(record.padding_bits));
    const std::int64_t end = std::min(first + count, record.stored_frames);
    if (first < end) {
      const std::span<float> stored =
          out.values<float>().first(static_cast<std::size_t>((end - first) * record.bins));
      naming_row(row, [&] { read_stored(storage.open(files_.cell(row)), record, first, end, stored); });
    }
    return stretch && stretch->axis != 0 ? slice(out, stretch) : out;
  }

  void will_read_stretch(std::uint64_t row, const StretchOrAll& stretch,
                         const Storage& storage) const override {
    const FeatureRecord& record = record_of(row);
    const auto [axis, first, count] = in_time(record, stretch);
    const std::int64_t end = std::min(first + count, record.stored_frames);
    if (first >= end) return;
    const ByteSourcePtr file = storage.open(files_.cell(row));
    for_pieces(record, first, end, [&](const FeaturePiece& piece, std::int64_t from, std::int64_t frames) {
      will_read_piece(*file, piece, record.bins, from, frames);
    });
  }

 private:
  struct Located {
    FeaturePlan plan;
    std::vector<FeaturePiece> pieces;
  };

  static Stretch in_time(const FeatureRecord& record, const StretchOrAll& stretch) {
    return stretch && stretch->axis == 0 ? *stretch : Stretch{0, 0, record.frames};
  }

  /// Gives each piece with the part of it that the cut's frames from `first` to `end` take. That starts a
  /// frame early where it may have to stand in for a missing last one.
  template <class Take>
  void for_pieces(const FeatureRecord& record, std::int64_t first, std::int64_t end, const Take& take) const {
    const auto pieces = index_->records<FeaturePiece>("pieces").range(record.first_piece, record.pieces);
    const std::int64_t start = record.first + start_of_read(record, first);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const std::int64_t from = std::max(start, pieces[i].first_frame);
      const std::int64_t to = i + 1 < pieces.size() ? std::min(record.first + end, pieces[i + 1].first_frame)
                                                    : record.first + end;
      if (from < to) take(pieces[i], from - pieces[i].first_frame, to - from);
    }
  }

  static std::int64_t start_of_read(const FeatureRecord& record, std::int64_t first) {
    return first > 0 && first + 1 == record.stored_frames ? first - 1 : first;
  }

  void read_stored(const ByteSourcePtr& file, const FeatureRecord& record, std::int64_t first,
                   std::int64_t end, std::span<float> out) const {
    std::vector<float> values;
    for_pieces(record, first, end, [&](const FeaturePiece& piece, std::int64_t from, std::int64_t frames) {
      const Array part = read_piece(file, piece, record.bins, from, frames);
      values.insert(values.end(), part.values<float>().begin(), part.values<float>().end());
    });
    const std::int64_t missing = end - start_of_read(record, first) - (std::ssize(values) / record.bins);
    // Rounding may leave the cut one frame longer than what is stored, and Lhotse then repeats the last.
    if (missing == 1 && end == record.stored_frames && !values.empty()) {
      const std::vector<float> last(values.end() - record.bins, values.end());
      values.insert(values.end(), last.begin(), last.end());
    } else if (missing != 0) {
      throw DataError({.file = file->name()}, "has fewer frames of features than the cut needs",
                      "store them anew");
    }
    std::ranges::copy(std::span(values).last(out.size()), out.begin());
  }

  Located locate(std::uint64_t row, const FeatureLocator& locator) const {
    Located found{features_of_row(*cuts_, row)};
    if (found.plan.stored_frames == 0) return found;
    const Cell cell = files_.cell(row);
    found.pieces = naming_row(row, [&] { return locator.pieces_of(found.plan, cell.file, cell.size); });
    return found;
  }

  const FeatureRecord& record_of(std::uint64_t row) const {
    // The index keeps no messages: locating the row again throws its fault.
    if (records_[row].frames == 0) locate(row, FeatureLocator());
    return records_[row];
  }

  Json write_index(IndexWriter& writer) const {
    const FeatureLocator locator;
    std::set<std::int64_t> bins;
    std::set<std::pair<std::int64_t, std::int64_t>> rates;
    RowTally faulty;
    const auto try_locate = [&](std::uint64_t row) {
      try {
        return locate(row, locator);
      } catch (const DataError&) {
        return Located();
      }
    };
    ordered_for(cuts_->rows(), 256, try_locate, [&](std::uint64_t row, const Located& found) {
      const FeaturePlan& plan = found.plan;
      SectionWriter& pieces = writer.section("pieces");
      writer.section("rows").add(FeatureRecord{plan.first, plan.stored_frames, plan.frames,
                                               static_cast<std::int32_t>(plan.bins),
                                               std::bit_cast<std::uint32_t>(plan.padding),
                                               pieces.size() / sizeof(FeaturePiece), found.pieces.size()});
      pieces.append(std::as_bytes(std::span(found.pieces)));
      if (plan.frames == 0) {
        faulty.add(row);
        return;
      }
      const std::int64_t common = std::gcd(std::int64_t{plan.rate_hz}, plan.hop);
      bins.insert(plan.bins);
      rates.emplace(plan.rate_hz / common, plan.hop / common);
    });
    return {{"bins", bins.size() == 1 ? *bins.begin() : -1},
            {"rate", rates.size() == 1 ? Json(*rates.begin()) : Json()},
            {"unreadable", faulty.count},
            {"first_unreadable", faulty.first}};
  }

  std::shared_ptr<const Metas> cuts_;
  FileTable files_;
  IndexPtr index_;
  Records<FeatureRecord> records_;
  ArraySummary summary_;
  RowTally unreadable_;
};

bool mentions_features(const Json& cut) {
  return !member_of(cut, "features").is_null() ||
         std::ranges::any_of(audible_tracks(cut),
                             [](const Json* track) { return mentions_features(member_of(*track, "cut")); });
}

}  // namespace

bool has_stored_features(const Metas& cuts) {
  const std::vector<FieldSummary> fields = cuts.fields();
  const auto is_filled = [&](std::string_view name) {
    return std::ranges::any_of(
        fields, [&](const FieldSummary& field) { return field.name == name && field.filled > 0; });
  };
  return is_filled("features") || (is_filled("tracks") && mentions_features(cuts.row(0)));
}

LazyColumn stored_features_column(const std::string& manifest, const std::shared_ptr<const Metas>& cuts,
                                  const OpenOptions& options) {
  return {"features", [source = absolute_path(manifest), working = absolute_path("."), cuts, options] {
            const auto file_of = [cuts](std::uint64_t row) {
              FeaturePlan plan = features_of_row(*cuts, row);
              if (plan.path.empty()) CutFields(*cuts, row).refuse("the cut is only padding");
              return FileRef{.path = std::move(plan.path)};
            };
            return std::make_shared<StoredFeatures>(
                RowFiles{.source = source,
                         .key = "lhotse features " + cuts->skipped_rows_key(),
                         .base = options.root.empty() ? base_of_features(source, working, *cuts)
                                                      : path_from(working, options.root),
                         .metas = cuts,
                         .file_of = file_of},
                options);
          }};
}

}  // namespace shardwave
