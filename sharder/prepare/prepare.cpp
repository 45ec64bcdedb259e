#include "shardwave/sharder/prepare/prepare.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/formats/tar/find_tars.h"
#include "shardwave/dataio/io/folders.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/sharder/prepare/steps.h"
#include "shardwave/sharder/prepare/unpacking.h"
#include "shardwave/sharder/source/source_state.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

std::vector<SourceSplit> source_splits(const std::string& source, const PrepareOptions& options) {
  OpenOptions open = options.source;
  open.recheck = true;
  const std::vector<std::string> names =
      options.split ? std::vector{*options.split} : splits_of(source, open);
  if (options.val_fraction > 0 && (std::ranges::count(names, "val") > 0 ||
                                   (std::ranges::count(names, "train") == 0 && options.split != "all"))) {
    throw UsageError({.file = source}, option("val_fraction") + " needs a split 'train' and no split 'val'",
                     "leave it out, or add " + option("split", "train"));
  }
  std::vector<SourceSplit> splits;
  for (const std::string& name : names) {
    open.split = name;
    splits.emplace_back(Dataset(source, open), options);
  }
  return splits;
}

std::string identity_of(const std::vector<SourceSplit>& splits) {
  std::uint64_t identity = 0;
  for (const SourceSplit& split : splits) identity = with_part(identity, split.name(), split.identity());
  return to_hex(identity);
}

std::string version_of(const std::vector<SourceSplit>& splits) {
  std::uint64_t version = 0;
  for (const SourceSplit& split : splits) {
    version = split.with_excluded(checksum(
        record_bytes(state_of(split.dataset(), split.column_names(), split.metas()).version), version));
  }
  return to_hex(version);
}

/// Opening the result also proves that its shards are there, and leaves their index ready.
PrepareResult result_of(const stdfs::path& out, const Json& description, const Observer& observer) {
  const Json& prepared = description.at("prepared");
  PrepareResult result{.rejected = prepared.at("rejected"),
                       .clipped_samples = prepared.at("clipped_samples")};
  for (const Dataset& dataset : open_splits(out, {.observer = observer})) {
    PreparedSplit& split = result.splits.emplace_back(PreparedSplit{dataset.split(), dataset.rows()});
    for (const std::string& column : dataset.column_names()) {
      split.bytes += dataset.column(column).stored_bytes();
      if (const auto* audio = dataset.column(column).as_audio())
        split.seconds = std::max(split.seconds, audio->summary().seconds);
    }
  }
  return result;
}

/// Throws unless the published dataset is the one that is wanted, or may be appended to.
bool is_up_to_date(const Json& published, const Json& recipe, const std::vector<SourceSplit>& splits,
                   const stdfs::path& out) {
  const Json& prepared = published.at("prepared");
  require_same_recipe(prepared.at("recipe"), recipe, out, "pass the same options, or name another folder");
  if (was_made_from(out, published, recipe["source"]["version"])) return true;
  // Rows that 0.1.0 read otherwise would count as new, and an append would then hold them twice.
  const auto is_read_otherwise = [](const SourceSplit& split) {
    return !split.dataset().old_rows_option().empty();
  };
  if (!prepared.contains("reading") && std::ranges::any_of(splits, is_read_otherwise)) {
    throw UsageError(
        {.file = out}, "was made by 0.1.0, which read other rows from such a source",
        fmt::format("name another folder for the right rows, or pass {} to go on with the old ones",
                    option("old_reading", "true")));
  }
  if (!splits.front().options().append) {
    // The source may only have been moved or touched, which its rows will tell.
    const bool looks_alike = std::ranges::count(prepared.at("sources"), recipe["source"]["identity"]) > 0;
    if (looks_alike && divide_rows(splits, read_packed_rows(out, published)).parts.empty()) return true;
    throw UsageError({.file = out}, "already holds a dataset made from other data",
                     fmt::format("name another folder, or if the source has only gained rows, pass {}",
                                 option("append", "true")));
  }
  check_can_append(published, splits, out);
  return false;
}

Json recipe_for(const PrepareOptions& options, const stdfs::path& out) {
  Json recipe = recipe_of(options);
  // 0.1.0 wrote pcm16 by default, and the commands that began or made its datasets go on with them.
  if (const Json stored = Job::recipe_in(out); options.encoding == Encoding::kAuto && stored.is_object() &&
                                               stored.value("encoding", Json()) == "pcm16")
    recipe["encoding"] = "pcm16";
  return recipe;
}

Json recipe_for(const std::vector<SourceSplit>& splits, const stdfs::path& out) {
  Json recipe = recipe_for(splits.front().options(), out);
  recipe["source"] = {{"identity", identity_of(splits)}, {"version", version_of(splits)}};
  return recipe;
}

PrepareResult pack_splits(Job& job, const std::string& source, const std::vector<SourceSplit>& splits,
                          const Json& recipe) {
  const PrepareOptions& options = splits.front().options();
  const Observer& observer = options.source.observer;
  const stdfs::path& out = job.out();
  const std::optional<Json>& earlier = job.published();
  const auto result = [&](bool was_up_to_date) {
    PrepareResult made = result_of(out, job.published().value(), observer);
    made.was_up_to_date = was_up_to_date;
    return made;
  };
  if (earlier && is_up_to_date(*earlier, recipe, splits, out)) return result(true);

  const PackedRows packed = earlier ? read_packed_rows(out, *earlier) : PackedRows();
  const auto divide = [&] {
    Division division = divide_rows(splits, packed);
    if (division.parts.empty() && !earlier)
      throw DataError({.file = source}, "no row is left to prepare",
                      "check the filters, and that its files can be read");
    return division;
  };
  const std::uint64_t left =
      job.run({.recipe = recipe,
               .outputs = merge_outputs(job, splits),
               .task = options.task,
               .divide = divide,
               .write = [&](const auto& parts) { pack_parts(job, parts, splits, packed.contents); },
               .merge = [&] { return merge(job, splits, recipe); }});
  return left > 0 ? PrepareResult{.unfinished_parts = left} : result(job.parts().empty());
}

/// Of all that tells the rows of compressed tars, so that a finished dataset is known without unpacking them.
std::string compressed_version(const std::string& source, const CompressedSource& compressed,
                               const PrepareOptions& options) {
  OpenOptions open = options.source;
  std::uint64_t version =
      checksum(to_text(to_json(given_options(open))) + compressed.inner, compressed.version);
  std::vector<std::string> files{compressed.is_root ? source : "", options.exclude};
  if (!open.metas.empty()) {
    for (const TarManifest& manifest : find_manifests({}, open.metas, open)) files.push_back(manifest.path);
  }
  for (const std::string& file : files) {
    if (!file.empty()) version = checksum(record_bytes(existing_stamp(file)), version);
  }
  return to_hex(version);
}

PrepareResult prepare_compressed(const std::string& source, const CompressedSource& compressed,
                                 const stdfs::path& out, PrepareOptions options, FileSystem& fs) {
  const Observer observer = options.source.observer;
  const stdfs::path unpacked = out / ".unpacked";
  const stdfs::path record = out / ".archives";
  const std::string version = compressed_version(source, compressed, options);
  const auto packed_versions = [&] { return stamp_of(record) ? read_text_file(record) : ""; };
  // After a fault, nothing else may show that the folder is ours.
  if (stamp_of(unpacked)) make_folders(out / kUnfinishedMarkerName);
  std::optional<Job> job(std::in_place, fs, out, observer);
  PrepareResult result;
  if (const std::optional<Json>& earlier = job->published();
      earlier && packed_versions().find(version) != std::string::npos) {
    require_same_recipe(earlier->at("prepared").at("recipe"), recipe_for(options, out), out,
                        "pass the same options, or name another folder");
    result = result_of(out, *earlier, observer);
    result.was_up_to_date = true;
  } else {
    const std::vector<SourceSplit> splits =
        source_splits(unpack_source(source, compressed, unpacked, options.source, fs), options);
    result = pack_splits(*job, source, splits, recipe_for(splits, out));
    if (result.unfinished_parts > 0) return result;
    job.emplace(fs, out, observer);  // For the turn, which keeps other tasks from the unpacked files.
    write_atomically(fs, record, bytes_of(fmt::format("{}{}\n", packed_versions(), version)));
  }
  remove_tree(unpacked);
  return result;
}

}  // namespace

PrepareResult prepare(const std::string& source, const stdfs::path& out, const PrepareOptions& options,
                      FileSystem& fs) {
  check_options(options);
  require_writable_place(out);
  std::vector<SourceSplit> splits;
  std::optional<CompressedSource> compressed;
  try {
    splits = as_labelled_as(out, source_splits(source, options));
  } catch (const Error&) {
    // Asked only now, so that whatever opens in place is read in place.
    compressed = find_compressed_source(source, options.source);
    if (!compressed) throw;
  }
  if (stamp_of(out / kDescriptionName) && is_within(source, out)) {
    throw UsageError({.file = out}, "is or contains the source", "name a new or empty folder");
  }
  if (compressed) return prepare_compressed(source, *compressed, out, options, fs);
  const Json recipe = recipe_for(splits, out);
  Job job(fs, out, options.source.observer);
  return pack_splits(job, source, splits, recipe);
}

}  // namespace shardwave
