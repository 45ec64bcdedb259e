#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/formats/hdf5/hdf5_envelope.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/sharder/prepare/steps.h"
#include "shardwave/sharder/shards/split_writer.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

constexpr const char* kPackedName = "packed.json";
/// Stands in for a column called "audio", which would open as audio and not as arrays.
constexpr const char* kAudioAlias = "audio as arrays";

constexpr const char* kTrainerConfigName = "trainer.json";

std::string memmap_name(const std::string& split, const std::vector<std::string>& columns,
                        std::size_t column) {
  return fmt::format("{}_{}.bin", split, file_stem_of(columns, column));
}
std::string hdf5_name(const std::string& split) { return split + ".h5"; }
/// An HDF5 file finds the metas that share its stem.
std::string metas_name(const std::string& split, Encoding encoding) {
  return split + (encoding == Encoding::kHdf5 ? ".jsonl" : "_metas.jsonl");
}

struct FlatColumn {
  std::string name;
  std::string file;
  Json section;
  const Column* stored = nullptr;
  /// Null for text.
  const ArrayColumn* arrays = nullptr;
  Shape shape;
  /// Along which shorter rows are padded.
  std::optional<std::size_t> open_axis;

  std::string length_field() const { return name + "_frames"; }
};

class SplitFlattener {
 public:
  SplitFlattener(const Job& job, std::string split, const Json& packed, const PrepareOptions& options)
      : job_(job),
        split_(std::move(split)),
        packed_(packed),
        options_(options),
        dataset_(job.work_folder() / kPackedName, {.split = split_, .observer = options.source.observer}),
        rows_(dataset_.rows()) {
    std::vector<std::string> names;
    for (const auto& column : packed.at("columns").items()) names.push_back(column.key());
    for (std::size_t i = 0; i < names.size(); ++i)
      columns_.push_back(open(names[i], memmap_name(split_, names, i)));
  }

  /// A trainer expects one shape in all splits.
  void pad_like(const SplitFlattener& other) {
    for (FlatColumn& column : columns_) {
      const auto twin = std::ranges::find(other.columns_, column.name, &FlatColumn::name);
      if (twin == other.columns_.end() || twin->shape.size() != column.shape.size()) continue;
      const Json& declared = packed_["columns"][column.name].value("shape", Json::array());
      const auto axis = static_cast<std::size_t>(std::ranges::find(declared, Json()) - declared.begin());
      if (axis == declared.size() || twin->shape[axis] <= column.shape[axis]) continue;
      column.shape[axis] = twin->shape[axis];
      column.open_axis = axis;
    }
  }

  Json write() {
    Json section{{"rows", rows_}, {"metas", metas_name(split_, options_.encoding)}};
    if (packed_.at("metas").at("fields").contains(packed_.at("group_field")))
      section["group_field"] = packed_["group_field"];
    write_metas(job_.out() / section["metas"].get<std::string>());
    for (FlatColumn& column : columns_) {
      if (column.arrays != nullptr) section["columns"][column.name] = write_arrays(column);
    }
    return section;
  }

 private:
  FlatColumn open(const std::string& name, std::string file) const {
    Json section = packed_["columns"][name];
    FlatColumn column{.name = name,
                      .file = std::move(file),
                      .stored = &dataset_.column(name == "audio" ? kAudioAlias : name)};
    column.arrays = column.stored->as_arrays();
    section.erase("shards");
    section.erase("encoding");
    column.section = std::move(section);
    if (column.arrays == nullptr) return column;
    column.shape = column.arrays->summary().shape.value();
    const auto open_length = std::ranges::find(column.shape, -1);
    if (open_length == column.shape.end()) return column;
    const auto axis = static_cast<std::size_t>(open_length - column.shape.begin());
    column.open_axis = axis;
    for (std::uint64_t row = 0; row < rows_; ++row)
      *open_length = std::max(*open_length, column.arrays->shape(row, local_storage())[axis]);
    return column;
  }

  void write_metas(const stdfs::path& path) const {
    AtomicFile file(job_.fs(), path);
    const auto line_of = [&](std::uint64_t row) {
      Json line = dataset_.metas().row(row);
      for (const FlatColumn& column : columns_) {
        if (const auto* text = column.stored->as_text()) line[column.name] = text->read(row, local_storage());
        if (column.open_axis)
          line[column.length_field()] = column.arrays->shape(row, local_storage())[*column.open_axis];
      }
      return to_text(line) + "\n";
    };
    ordered_for(rows_, 256, line_of,
                [&](std::uint64_t, const std::string& line) { file.append(bytes_of(line)); });
    file.commit();
  }

  Json write_arrays(FlatColumn& column) {
    const DType dtype = column.arrays->summary().dtype.value();
    Json& section = column.section;
    Hdf5Envelope envelope;
    section["storage"] = "memmap";
    section["shape"] = column.shape;
    if (options_.encoding == Encoding::kHdf5 && hdf5_can_write(dtype) && !std::exchange(has_hdf5_, true)) {
      Shape stacked{static_cast<std::int64_t>(rows_)};
      stacked.insert(stacked.end(), column.shape.begin(), column.shape.end());
      const std::optional<Rate>& rate = column.arrays->summary().rate;
      envelope = hdf5_envelope("data", dtype, stacked, rate ? std::optional(rate->hz()) : std::nullopt,
                               job_.work_folder() / "hollow.h5");
      column.file = hdf5_name(split_);
      section.erase("dtype");
      section.erase("shape");
      section.update({{"storage", "hdf5"}, {"dataset_key", "data"}});
    }
    section["path"] = column.file;
    if (column.open_axis)
      section.update({{"time_axis", *column.open_axis}, {"length_field", column.length_field()}});

    require_room(job_.fs(), job_.out(), rows_ * array_bytes(dtype, column.shape));
    AtomicFile file(job_.fs(), job_.out() / column.file);
    file.append(bytes_of(envelope.head));
    const auto read = [&](std::uint64_t row) {
      const Array values = column.arrays->read(row, local_storage());
      return column.open_axis ? padded(values, *column.open_axis, column.shape[*column.open_axis]) : values;
    };
    ordered_for(rows_, 1, read, [&](std::uint64_t row, const Array& values) {
      file.append(values.bytes());
      options_.source.observer.progress({"joining", "rows", row + 1, rows_});
    });
    file.append(bytes_of(envelope.tail));
    file.commit();
    return section;
  }

  const Job& job_;
  std::string split_;
  const Json& packed_;
  const PrepareOptions& options_;
  Dataset dataset_;
  std::uint64_t rows_;
  std::vector<FlatColumn> columns_;
  bool has_hdf5_ = false;
};

/// The config by which a latent-diffusion trainer reads the same files. Null if it has no use for any.
Json trainer_config(const Json& splits) {
  Json config{{"dataset_dir", "."}};
  bool has_any = false;
  for (const auto& [split, section] : splits.items()) {
    if (split != "train" && split != "val" && split != "test") continue;
    config[split + "_metas_filename"] = section["metas"];
    for (const std::string name : {"vae", "semantic", "codec"}) {
      const Json column = section.value("columns", Json::object()).value(name, Json::object());
      const bool is_vae = name == "vae";
      const std::string dtype = column.value("dtype", "");
      const Json shape = column.value("shape", Json::array());
      const bool has_its_type = is_vae ? dtype == "float16" || dtype == "float32" : dtype == "uint16";
      const std::string tokens_key = name + "_n_tokens_memmap";
      if (!has_its_type || shape.empty() || shape.size() > 2 ||
          config.value(tokens_key, shape[0]) != shape[0])
        continue;
      has_any = true;
      config[fmt::format("{}_{}_memmap_filename", split, name)] = column["path"];
      config[tokens_key] = shape[0];
      config[is_vae ? "vae_dim" : name + "_n_codebooks"] = shape.size() == 2 ? shape[1] : Json(1);
      if (is_vae) config["vae_use_float16"] = dtype == "float16";
    }
  }
  return has_any ? config : Json();
}

}  // namespace

std::vector<std::string> flat_names(const std::string& split, const std::vector<std::string>& columns) {
  std::vector<std::string> names{kTrainerConfigName, hdf5_name(split), metas_name(split, Encoding::kHdf5),
                                 metas_name(split, Encoding::kMemmap)};
  for (std::size_t i = 0; i < columns.size(); ++i) names.push_back(memmap_name(split, columns, i));
  return names;
}

Json flatten(const Job& job, const Json& packed, const PrepareOptions& options) {
  Json description{{"format", kDescriptionFormat}, {"version", kDescriptionVersion}, {"splits", packed}};
  for (Json& split : description["splits"]) {
    if (!split["columns"].contains("audio")) continue;
    Json arrays = split["columns"]["audio"];
    arrays.erase("channel_mask");
    split["columns"][kAudioAlias] = std::move(arrays);
  }
  write_atomically(job.fs(), job.work_folder() / kPackedName, bytes_of(to_text(description)));
  std::vector<std::pair<std::string, SplitFlattener>> flatteners;
  for (const auto& [name, section] : packed.items())
    flatteners.emplace_back(name, SplitFlattener(job, name, section, options));
  for (auto& one : flatteners) {
    for (const auto& other : flatteners) one.second.pad_like(other.second);
  }
  Json splits;
  for (auto& [name, flattener] : flatteners) splits[name] = flattener.write();
  if (const Json config = trainer_config(splits);
      options.encoding == Encoding::kMemmap && !config.is_null()) {
    write_atomically(job.fs(), job.out() / kTrainerConfigName, bytes_of(to_text(config, 1) + "\n"));
  }
  return splits;
}

}  // namespace shardwave
