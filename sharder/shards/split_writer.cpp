#include "shardwave/sharder/shards/split_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/core/error.h"

namespace shardwave {

CellEncoding encoding_for(const ArraySummary& arrays) {
  const bool is_regular = arrays.dtype && arrays.shape && std::ranges::count(*arrays.shape, -1) <= 1 &&
                          std::ranges::count(*arrays.shape, 0) == 0;
  return is_regular ? CellEncoding::kRaw : CellEncoding::kNpy;
}

EncodedCell encode_array(const Array& array, CellEncoding encoding,
                         const std::filesystem::path& spool_folder) {
  EncodedCell cell{Spool(spool_folder)};
  const Array stored = encoding == CellEncoding::kNpy ? as_numpy_type(array) : array;
  if (encoding == CellEncoding::kNpy) cell.bytes.append(bytes_of(npy_header(stored.dtype(), stored.shape())));
  cell.bytes.append(stored.bytes());
  return cell;
}

Json column_section(CellEncoding encoding, const ArraySummary* arrays) {
  Json section{{"storage", "shards"}, {"encoding", name_of(encoding)}};
  if (arrays == nullptr) return section;
  if (arrays->dtype) {
    const bool is_widened = encoding == CellEncoding::kNpy && arrays->dtype == DType::kBFloat16;
    section["dtype"] = name_of(is_widened ? DType::kFloat32 : *arrays->dtype);
  }
  if (arrays->shape) {
    Json& shape = section["shape"] = Json::array();
    for (const std::int64_t length : *arrays->shape) shape.push_back(length < 0 ? Json() : Json(length));
  }
  if (const std::optional<Rate>& rate = arrays->rate) {
    section["rate"] =
        rate->seconds == 1 ? Json(rate->frames) : Json(fmt::format("{}/{}", rate->frames, rate->seconds));
  }
  if (arrays->time_axis != 0) section["time_axis"] = arrays->time_axis;
  return section;
}

std::string file_stem_of(const std::vector<std::string>& columns, std::size_t column) {
  const std::string& name = columns[column];
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
  };
  const bool serves =
      !name.empty() && name.size() <= 64 && name != "metas" && std::ranges::all_of(name, is_plain);
  return serves ? name : fmt::format("column-{}", column);
}

std::vector<std::string> shard_names(const std::string& split, std::uint64_t part,
                                     const std::vector<std::string>& columns) {
  if (split.empty() || split.size() > 128 || split.starts_with('.') ||
      split.find_first_of(std::string("/\0", 2)) != std::string::npos) {
    throw DataError({}, fmt::format("the split '{}' cannot be part of a file's name", split), "rename it");
  }
  std::vector<std::string> names;
  for (std::size_t i = 0; i <= columns.size(); ++i) {
    names.push_back(fmt::format("{}-{:05}.{}.shard", split, part,
                                i < columns.size() ? file_stem_of(columns, i) : "metas"));
  }
  return names;
}

std::optional<std::uint64_t> part_of_shard(const std::string& name) {
  std::filesystem::path stem = name;
  if (stem.extension() == ".partial") stem.replace_extension();
  if (stem.extension() != ".shard") return std::nullopt;
  const std::string numbered = stem.stem().stem();
  const std::string_view digits = std::string_view(numbered).substr(numbered.rfind('-') + 1);
  std::uint64_t part = 0;
  const auto [end, code] = std::from_chars(digits.begin(), digits.end(), part);
  return digits.size() >= 5 && code == std::errc() && end == digits.end() ? std::optional(part)
                                                                          : std::nullopt;
}

SplitWriter::SplitWriter(FileSystem& fs, const std::filesystem::path& folder, const std::string& split,
                         std::uint64_t part, std::vector<std::string> columns)
    : fs_(fs), columns_(std::move(columns)) {
  const std::vector<std::string> names = shard_names(split, part, columns_);
  metas_path_ = folder / names.back();
  for (std::size_t i = 0; i < columns_.size(); ++i) shards_.emplace_back(fs, folder / names[i]);
}

void SplitWriter::add(const std::vector<EncodedCell>& cells, const Json* metas) {
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    cells[i].bytes.for_each_chunk([&](Bytes bytes) { shards_[i].append(bytes); });
    shards_[i].end_row(cells[i].format, cells[i].form);
    if (cells[i].needs_pcm) pcm_columns_.insert(columns_[i]);
  }
  ++rows_;
  if (metas == nullptr) return;
  ShardWriter& shard = metas_ ? *metas_ : metas_.emplace(fs_, metas_path_);
  shard.append(bytes_of(to_text(*metas) + "\n"));
  shard.end_row();
  for (const auto& [field, value] : metas->items()) {
    filled_[field] = filled_.value(field, std::uint64_t{0}) + (value.is_null() ? 0 : 1);
  }
}

Json SplitWriter::commit() {
  Json part{{"rows", rows_}, {"columns", Json::object()}};
  for (std::size_t i = 0; i < shards_.size(); ++i) part["columns"][columns_[i]] = shards_[i].commit();
  if (!pcm_columns_.empty()) part["pcm"] = pcm_columns_;
  if (metas_) part["metas"] = {{"fields", filled_}, {"shard", metas_->commit()}};
  return part;
}

void add_to_split(Json& split, const Json& part) {
  const auto add = [](Json& total, const Json& count) {
    total = (total.is_null() ? 0 : total.get<std::uint64_t>()) + count.get<std::uint64_t>();
  };
  add(split["rows"], part.at("rows"));
  for (const auto& [name, shard] : part.at("columns").items())
    split["columns"][name]["shards"].push_back(shard);
  for (const std::string& name : part.value("pcm", std::vector<std::string>()))
    split["columns"][name]["encoding"] = name_of(CellEncoding::kPcm);
  if (!part.contains("metas")) return;
  Json& metas = split["metas"];
  if (metas.is_null()) metas = {{"storage", "shards"}, {"fields", Json::object()}};
  for (const auto& [field, filled] : part["metas"].at("fields").items()) add(metas["fields"][field], filled);
  metas["shards"].push_back(part["metas"].at("shard"));
}

}  // namespace shardwave
