#include "shardwave/sharder/prepare.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/described/description.h"
#include "shardwave/sharder/prepare/output_folder.h"
#include "shardwave/sharder/prepare/pieces.h"
#include "shardwave/sharder/prepare/split_writer.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

DataError with_way_round(const DataError& fault) {
  return {fault.place(), fault.finding(), fault.remedy() + ", or pass --on-bad-row skip"};
}

std::vector<Dataset> open_splits(const std::string& source, const PrepareOptions& options) {
  OpenOptions open = options.source;
  open.recheck = true;
  const std::vector<std::string> names =
      options.split ? std::vector{*options.split} : splits_of(source, open);
  if (options.val_fraction > 0 &&
      (std::ranges::count(names, "val") > 0 || std::ranges::count(names, "train") == 0)) {
    throw UsageError({.file = source}, "--val-fraction needs a split 'train' and no split 'val'",
                     "leave it out, or add --split train");
  }
  std::vector<Dataset> splits;
  for (const std::string& name : names) {
    open.split = name;
    const Dataset& split = splits.emplace_back(source, open);
    try {
      if (!options.skip_bad_rows) split.audio().require_readable();
    } catch (const DataError& fault) {
      throw with_way_round(fault);
    }
    for (const std::string& column : split.column_names()) {
      if (column != "audio")
        open.observer.warn(fmt::format("the column '{}' is left out: only audio is packed", column));
    }
  }
  return splits;
}

/// Everything on which the bytes of the result depend.
Json recipe_of(const std::vector<Dataset>& splits, const PrepareOptions& options) {
  const auto or_null = [](const std::optional<int>& value) { return value ? Json(*value) : Json(); };
  Json recipe{{"sample_rate", or_null(options.audio.sample_rate)},
              {"channels", or_null(options.audio.channels)},
              {"resampler", name_of(options.audio.resampler)},
              {"encoding", codec_name(layout_of(options.encoding))},
              {"val_fraction", options.val_fraction},
              {"shard_bytes", options.shard_bytes}};
  for (const Dataset& split : splits) {
    recipe["source"][split.split()] =
        to_hex(checksum(record_bytes(split.audio().identity()), split.metas().identity()));
  }
  return recipe;
}

void require_same_recipe(const Json& stored, const Json& wanted, const fs::path& out) {
  for (const auto& [key, value] : wanted.items()) {
    const Json before = stored.is_object() ? stored.value(key, Json()) : Json("none");
    if (before == value) continue;
    throw UsageError({.file = out},
                     key == "source" || !stored.is_object()
                         ? "already holds a dataset made from other data"
                         : fmt::format("already holds a dataset made with {} {}, not {}", key,
                                       to_text(before), to_text(value)),
                     "name another folder, or delete this one first");
  }
}

bool belongs_to_val(const Json& metas, const std::string& group_field, double fraction) {
  const Json& group = metas.contains(group_field) ? metas[group_field] : metas;
  return RandomKey(checksum(group.is_string() ? group.get<std::string>() : to_text(group))).uniform() <
         fraction;
}

struct Totals {
  std::uint64_t skipped_rows = 0;
  std::uint64_t clipped_samples = 0;
};

/// Takes the pieces of one source split in order and deals whole rows to the writers.
class PackSplit {
 public:
  PackSplit(FileSystem& fs, const fs::path& out, const Dataset& source, const PrepareOptions& options,
            Totals& totals)
      : source_(source),
        options_(options),
        totals_(totals),
        val_fraction_(source.split() == "train" ? options.val_fraction : 0),
        main_(fs, out, source.split(), options),
        val_(fs, out, "val", options) {}

  void take(const EncodedPiece& encoded) {
    if (encoded.fault && !row_is_bad_) reject_row(*encoded.fault);
    if (!row_is_bad_) write(encoded);
    if (!encoded.piece.ends_row()) return;
    row_is_bad_ = false;
    row_clipped_ = 0;
    options_.source.observer.progress({"preparing", "rows", encoded.piece.row + 1, source_.rows()});
  }

  void finish(Json& splits) {
    if (main_.rows() == 0) {
      throw DataError({.file = source_.source()},
                      fmt::format("no row is left for the split '{}'", source_.split()),
                      val_.rows() > 0 ? "lower --val-fraction" : "none of its audio could be read");
    }
    splits[source_.split()] = main_.finish(source_.group_field());
    if (val_.rows() > 0) {
      splits["val"] = val_.finish(source_.group_field());
    } else if (val_fraction_ > 0) {
      options_.source.observer.warn(
          "no recording fell to 'val', so there is no such split; raise --val-fraction");
    }
  }

 private:
  void write(const EncodedPiece& encoded) {
    SplitWriter& writer = belongs_to_val(encoded.metas, source_.group_field(), val_fraction_) ? val_ : main_;
    writer.append(bytes_of(encoded.pcm.bytes));
    row_clipped_ += encoded.pcm.clipped_samples;
    if (!encoded.piece.ends_row()) return;
    writer.end_row(encoded.piece.format, encoded.metas);
    totals_.clipped_samples += row_clipped_;
  }

  void reject_row(const DataError& fault) {
    if (!options_.skip_bad_rows) throw with_way_round(fault);
    options_.source.observer.warn(fmt::format("skipped {}: {}", to_string(fault.place()), fault.finding()));
    ++totals_.skipped_rows;
    row_is_bad_ = true;
    main_.drop_row();
    val_.drop_row();
  }

  const Dataset& source_;
  const PrepareOptions& options_;
  Totals& totals_;
  double val_fraction_;
  SplitWriter main_;
  SplitWriter val_;
  bool row_is_bad_ = false;
  std::uint64_t row_clipped_ = 0;
};

Json pack(FileSystem& fs, const fs::path& out, const std::vector<Dataset>& splits,
          const PrepareOptions& options) {
  Json description{{"format", kDescriptionFormat},
                   {"version", kDescriptionVersion},
                   {"prepared", recipe_of(splits, options)}};
  Totals totals;
  for (const Dataset& split : splits) {
    PackSplit packer(fs, out, split, options, totals);
    ordered_map(CutIntoPieces(split, options.audio), EncodePiece{split, options.audio, options.encoding},
                [&](const EncodedPiece& encoded) { packer.take(encoded); });
    packer.finish(description["splits"]);
  }
  description["prepared"]["skipped_rows"] = totals.skipped_rows;
  description["prepared"]["clipped_samples"] = totals.clipped_samples;
  return description;
}

/// Opening the result also proves that its shards are there, and leaves their index ready.
PrepareResult result_of(const fs::path& out, const Json& description, const Observer& observer) {
  PrepareResult result{
      .skipped_rows = description.at("prepared").value("skipped_rows", std::uint64_t{0}),
      .clipped_samples = description.at("prepared").value("clipped_samples", std::uint64_t{0})};
  for (const std::string& name : splits_of(out)) {
    const Dataset split(out, {.split = name, .observer = observer});
    result.splits.push_back(
        {name, split.rows(), split.audio().summary().seconds, split.audio().stored_bytes()});
  }
  return result;
}

}  // namespace

PrepareResult prepare(const std::string& source, const fs::path& out, const PrepareOptions& options,
                      FileSystem& fs) {
  options.audio.check();
  if (out.empty()) throw UsageError({}, "the output folder has no name", "name a new or empty folder");
  if (!(options.val_fraction >= 0 && options.val_fraction < 1)) {
    throw UsageError({}, fmt::format("--val-fraction cannot be {}", options.val_fraction),
                     "choose from 0 to below 1");
  }
  const std::vector<Dataset> splits = open_splits(source, options);
  OutputFolder folder(fs, out);
  if (const std::optional<Json> stored = folder.description()) {
    require_same_recipe(stored->value("prepared", Json()), recipe_of(splits, options), out);
    PrepareResult result = result_of(out, *stored, options.source.observer);
    result.was_up_to_date = true;
    return result;
  }
  const Json description = pack(fs, out, splits, options);
  folder.publish(description);
  return result_of(out, description, options.source.observer);
}

}  // namespace shardwave
