#include "shardwave/dataio/formats/tar/shar.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "shardwave/dataio/columns/row_checks.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/tar/find_tars.h"
#include "shardwave/dataio/formats/tar/folder_names.h"
#include "shardwave/dataio/formats/tar/many_manifests.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

constexpr const char* kRecordingField = "recording";

/// "recording.000012.tar" is the field "recording" and the shard ".000012". A single shard has no number.
struct SharName {
  explicit SharName(const std::filesystem::path& path) {
    std::string name = path.filename();
    name.resize(std::min({name.size(), name.rfind(".tar"), name.rfind(".jsonl")}));
    field = name.substr(0, name.find('.'));
    shard = name.substr(field.size());
  }

  std::string field;
  std::string shard;
};

std::optional<std::string> lines_beside(const std::filesystem::path& tar, const std::string& field,
                                        FolderNames& names) {
  for (const char* suffix : {".jsonl.gz", ".jsonl"}) {
    std::string path = tar.parent_path() / (field + SharName(tar).shard + suffix);
    if (names.has(path)) return path;
  }
  return std::nullopt;
}

std::string required_lines_beside(const std::filesystem::path& tar, const std::string& field,
                                  FolderNames& names) {
  if (std::optional<std::string> path = lines_beside(tar, field, names)) return std::move(*path);
  throw DataError({.file = tar}, fmt::format("has no {}{}.jsonl.gz beside it", field, SharName(tar).shard),
                  "copy that too");
}

bool is_shar(const TarFiles& tars, const std::string& metas, FolderNames& names) {
  const SharName first(tars.names.front());
  const bool has_recordings = std::ranges::any_of(
      tars.names, [](const std::string& name) { return SharName(name).field == kRecordingField; });
  if (has_recordings && !metas.empty() && SharName(metas).field == "cuts") return true;
  return (has_recordings || !first.shard.empty() || first.field == "features") &&
         lines_beside(tars.base / tars.names.front(), "cuts", names);
}

std::vector<SharField> fields_among(const TarFiles& tars) {
  std::vector<SharField> fields;
  for (const std::string& name : tars.names) {
    const std::string field = SharName(name).field;
    auto known = std::ranges::find(fields, field, &SharField::name);
    if (known == fields.end()) {
      known = fields.insert(field == kRecordingField ? fields.begin() : fields.end(),
                            {field,
                             {.source = tars.source,
                              .key = fmt::format("{} shar {}", tars.key, field),
                              .base = tars.base,
                              .keys = MemberKeys::kToLastDot}});
    }
    known->tars.names.push_back(name);
  }
  return fields;
}

/// Adds the fields of plain values, and checks that the first field has all shards.
void look_at_whole_folders(SharFiles& shar, FolderNames& names) {
  const TarFiles& tars = shar.fields.front().tars;
  std::map<std::filesystem::path, std::set<std::string>> shards_in;
  for (const std::string& name : tars.names)
    shards_in[(tars.base / name).parent_path()].insert(SharName(name).shard);
  std::set<std::string> fields;
  for (const auto& [folder, shards] : shards_in) {
    for (const FolderEntry& entry : store_of(folder.native()).list(folder)) {
      const std::string& file = entry.name;
      if (file.starts_with('.') || !(file.ends_with(".jsonl.gz") || file.ends_with(".jsonl"))) continue;
      const SharName name(file);
      if (shards.contains(name.shard)) {
        fields.insert(name.field);
      } else if (name.field == "cuts" && !name.shard.empty()) {
        throw DataError({.file = folder / file},
                        fmt::format("has no {}{}.tar beside it", shar.fields.front().name, name.shard),
                        "copy that too, or name the tars that are there by a pattern");
      }
    }
  }
  fields.erase("cuts");
  for (const std::string& field : fields) {
    auto& files = shar.values.emplace_back(field, std::vector<std::string>()).second;
    for (const std::string& name : tars.names)
      files.push_back(required_lines_beside(tars.base / name, field, names));
  }
}

class CutsWithValue : public Metas {
 public:
  CutsWithValue(std::shared_ptr<const Metas> cuts, std::shared_ptr<const Metas> values, std::string field)
      : cuts_(std::move(cuts)), values_(std::move(values)), field_(std::move(field)) {}

  std::uint64_t rows() const override { return cuts_->rows(); }
  Place place(std::uint64_t row) const override { return cuts_->place(row); }
  std::uint64_t identity() const override {
    return checksum(record_bytes(values_->identity()), cuts_->identity());
  }
  std::uint64_t stored_bytes() const override { return cuts_->stored_bytes() + values_->stored_bytes(); }

  std::vector<FieldSummary> fields() const override {
    std::vector<FieldSummary> fields = cuts_->fields();
    for (const FieldSummary& own : values_->fields()) {
      if (own.name != field_) continue;
      std::erase_if(fields, [&](const FieldSummary& field) { return field.name == field_; });
      fields.push_back(own);
    }
    return fields;
  }

  Json row(std::uint64_t row) const override {
    Json cut = cuts_->row(row);
    const Json line = values_->row(row);
    if (line.value("cut_id", Json()) != cut.value("id", Json())) {
      throw DataError(values_->place(row),
                      fmt::format("is not for the cut {}", to_text(cut.value("id", Json()))),
                      "give the lines the order of the cuts");
    }
    if (!line.contains(field_)) return cut;
    cut[field_] = line[field_];
    if (cut.value("custom", Json()).is_object()) cut["custom"][field_] = line[field_];
    return cut;
  }

  Json pick(std::uint64_t row, std::span<const std::string> names) const override {
    return is_among(names) ? Metas::pick(row, names) : cuts_->pick(row, names);
  }

  Json pick_from(const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const override {
    return is_among(names) ? Metas::pick(row, names) : cuts_->pick_from(storage, row, names);
  }

 private:
  bool is_among(std::span<const std::string> names) const {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return name == field_ || name == "custom"; });
  }

  std::shared_ptr<const Metas> cuts_;
  std::shared_ptr<const Metas> values_;
  std::string field_;
};

}  // namespace

std::optional<SharFiles> find_shar(const TarFiles& tars, const std::string& metas,
                                   const OpenOptions& options) {
  FolderNames names;
  if (!is_shar(tars, metas, names)) return std::nullopt;
  SharFiles shar{.fields = fields_among(tars)};
  const bool is_whole_folder = is_folder(tars.source);
  shar.names_columns = is_whole_folder || shar.fields.size() > 1;
  if (!metas.empty()) {
    shar.cuts = find_manifests(tars, metas, options);
    return shar;
  }
  for (const std::string& name : shar.fields.front().tars.names)
    shar.cuts.push_back({required_lines_beside(tars.base / name, "cuts", names)});
  if (is_whole_folder) look_at_whole_folders(shar, names);
  return shar;
}

std::shared_ptr<const Metas> with_shar_values(std::shared_ptr<const Metas> cuts, const SharFiles& shar,
                                              const OpenOptions& options) {
  for (const auto& [field, files] : shar.values) {
    std::vector<std::shared_ptr<const Metas>> parts =
        open_manifests(files, shar.fields.front().tars.source, options);
    if (!find_field(*parts.front(), "cut_id")) continue;
    std::shared_ptr<const Metas> values = joined_metas(std::move(parts));
    check_same_rows({files.front(), values->rows()}, {shar.cuts.front().path, cuts->rows()});
    cuts = std::make_shared<CutsWithValue>(std::move(cuts), std::move(values), field);
  }
  return cuts;
}

}  // namespace shardwave
