#include <fmt/core.h>

#include "shardwave/dataio/table/description.h"
#include "shardwave/sharder/job/stored.h"
#include "shardwave/sharder/prepare/steps.h"
#include "shardwave/sharder/shards/split_writer.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

std::string hashes_name(const char* kind, std::int64_t revision) {
  return fmt::format(".{}.{}", kind, revision);
}

std::string rejected_name(std::int64_t revision) {
  return revision == 1 ? "rejected.jsonl" : fmt::format("rejected.{}.jsonl", revision);
}

std::int64_t next_revision(const Job& job) {
  const std::optional<Json>& published = job.published();
  return published ? published->at("prepared").at("revision").get<std::int64_t>() + 1 : 1;
}

/// The splits that rows of `split` may go to.
std::vector<std::string> targets_of(const SourceSplit& split) {
  const std::string name = split.name();
  return name == "train" && split.options().val_fraction > 0 ? std::vector<std::string>{name, "val"}
                                                             : std::vector{name};
}

/// Makes `column` describe the rows of `more` too, and says whether it can.
bool widen(Json& column, Json more) {
  more["shards"] = column["shards"];
  const auto is_pcm = [](const Json& name) { return name == "pcm" || name == "pcm16" || name == "float32"; };
  if (is_pcm(column["encoding"]) && is_pcm(more["encoding"]) && column["encoding"] != more["encoding"])
    column["encoding"] = more["encoding"] = "pcm";
  if (column.contains("shape") && more.contains("shape") && column["shape"].size() == more["shape"].size()) {
    Json& shape = column["shape"];
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != more["shape"][axis]) shape[axis] = nullptr;
    }
    if (column["encoding"] == "raw" && std::ranges::count(shape, Json()) > 1) return false;
    more["shape"] = shape;
  }
  return more == column;
}

/// Gives `described` a section, without the new shards, for each split that the rows may go to.
void add_sections(Json& described, const std::vector<SourceSplit>& splits, const stdfs::path& out) {
  for (const SourceSplit& split : splits) {
    const Json empty = split.empty_section();
    for (const std::string& name : targets_of(split)) {
      if (!described.contains(name)) {
        described[name] = empty;
        continue;
      }
      Json& columns = described[name].at("columns");
      bool matches = columns.size() == empty["columns"].size();
      for (const auto& [column, section] : empty["columns"].items())
        matches = matches && columns.contains(column) && widen(columns[column], section);
      if (!matches)
        throw UsageError({.file = out},
                         fmt::format("its split '{}' has other columns than the new rows", name),
                         fmt::format("choose them with {}, or name another folder", option("columns")));
    }
  }
}

void drop_empty_splits(Json& described, const Job& job, const std::vector<SourceSplit>& splits) {
  const PrepareOptions& options = splits.front().options();
  for (const SourceSplit& split : splits) {
    for (const std::string& name : targets_of(split)) {
      if (described[name]["rows"] != 0) continue;
      described.erase(name);
      const std::string advice = name == split.name() ? "" : "; raise " + spelled(option("val_fraction"));
      options.source.observer.warn(
          fmt::format("no row is left for '{}', so there is no such split{}", name, advice));
    }
  }
  if (!described.empty()) return;
  // They must not stand in the way of other options.
  for (std::uint64_t part = 0; part < job.parts().size(); ++part) job.forget(part);
  throw DataError({.file = splits.front().dataset().source()}, "no row is left to prepare",
                  "all are bad or silent");
}

void add_to_total(Json& totals, const std::string& key, std::uint64_t more) {
  if (more > 0) totals[key] = totals.value(key, std::uint64_t{0}) + more;
}

}  // namespace

PackedRows read_packed_rows(const stdfs::path& out, const Json& published) {
  PackedRows packed;
  for (std::int64_t revision = 1; revision <= published.at("prepared").at("revision"); ++revision) {
    for (const auto& [kind, hashes] :
         {std::pair("keys", &packed.keys), std::pair("contents", &packed.contents),
          std::pair("media", &packed.media)}) {
      // 0.1.0 kept none.
      if (hashes == &packed.media && !stamp_of(out / hashes_name(kind, revision))) continue;
      const auto stored = stored_records<std::uint64_t>(out / hashes_name(kind, revision));
      hashes->insert(stored.begin(), stored.end());
    }
  }
  return packed;
}

bool was_made_from(const stdfs::path& out, const Json& published, const std::string& version) {
  for (std::int64_t revision = 1; revision <= published.at("prepared").at("revision"); ++revision) {
    const stdfs::path file = out / hashes_name("source", revision);
    if (stamp_of(file) && stored_text(file) == version) return true;
  }
  return false;
}

void check_can_append(const Json& published, const std::vector<SourceSplit>& splits, const stdfs::path& out) {
  Json described = published.at("splits");
  add_sections(described, splits, out);
}

std::vector<std::string> merge_outputs(const Job& job, const std::vector<SourceSplit>& splits) {
  const std::int64_t revision = next_revision(job);
  std::vector<std::string> names{rejected_name(revision),           hashes_name("keys", revision),
                                 hashes_name("contents", revision), hashes_name("source", revision),
                                 hashes_name("media", revision),    earlier_description_name(revision - 1)};
  for (const SourceSplit& split : splits) {
    if (!split.options().is_flat()) break;
    for (const std::string& name : targets_of(split))
      std::ranges::move(flat_names(name, split.column_names()), std::back_inserter(names));
  }
  return names;
}

Json merge(const Job& job, const std::vector<SourceSplit>& splits, const Json& recipe) {
  FileSystem& fs = job.fs();
  const stdfs::path& out = job.out();
  const PrepareOptions& options = splits.front().options();
  Json description = job.published().value_or(Json{{"format", kDescriptionFormat},
                                                   {"version", kPlainDescriptionVersion},
                                                   {"prepared",
                                                    {{"recipe", recipe},
                                                     {"sources", Json::array()},
                                                     {"reading", 2},
                                                     {"revision", 0},
                                                     {"rejected", Json::object()},
                                                     {"clipped_samples", 0U}}},
                                                   {"splits", Json::object()}});
  Json& prepared = description["prepared"];
  const std::int64_t revision = next_revision(job);
  prepared["revision"] = revision;
  prepared["recipe"].erase("source");
  prepared["sources"].push_back(recipe["source"]["identity"]);

  std::optional<AtomicFile> rejected;
  const auto list = [&](const Json& lines) {
    for (const Json& line : lines) {
      if (!rejected) rejected.emplace(fs, out / rejected_name(revision));
      rejected->append(bytes_of(to_text(line) + "\n"));
      add_to_total(prepared["rejected"], line.at("reason"), 1);
    }
  };
  const Json notes = job.notes();
  list(notes.at("rejected"));
  add_to_total(prepared["rejected"], "filtered", notes.at("filtered"));

  AtomicFile keys(fs, out / hashes_name("keys", revision));
  AtomicFile contents(fs, out / hashes_name("contents", revision));
  AtomicFile media(fs, out / hashes_name("media", revision));
  add_sections(description["splits"], splits, out);
  for (std::uint64_t part = 0; part < job.parts().size(); ++part) {
    const Json record = job.record_of(part);
    for (const auto& [name, rows] : record.at("splits").items())
      add_to_split(description["splits"][name], rows);
    list(record.at("rejected"));
    add_to_total(prepared, "clipped_samples", record.at("clipped_samples"));
    for (const std::uint64_t key : record.at("keys")) keys.append(record_bytes(key));
    for (const std::uint64_t key : record.value("media", Json::array())) media.append(record_bytes(key));
    for (const std::uint64_t content : record.at("contents")) contents.append(record_bytes(content));
  }
  drop_empty_splits(description["splits"], job, splits);
  for (const Json& split : description["splits"]) {
    for (const Json& column : split.at("columns")) {
      if (column.at("encoding") == "pcm" || column.contains("channel_mask"))
        description["version"] = kDescriptionVersion;
    }
  }
  if (rejected) rejected->commit();
  keys.commit();
  contents.commit();
  media.commit();
  // Apart from the description, whose bytes do not depend on when the source was written.
  write_atomically(fs, out / hashes_name("source", revision),
                   bytes_of(recipe["source"]["version"].get<std::string>()));
  if (options.is_flat()) description["splits"] = flatten(job, description["splits"], options);
  if (job.published())
    write_atomically(fs, out / earlier_description_name(revision - 1),
                     bytes_of(to_text(*job.published(), 1) + "\n"));
  return description;
}

}  // namespace shardwave
