#include "shardwave/dataio/formats/hdf5/hdf5_key.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/hdf5/hdf5_index.h"

namespace shardwave {
namespace {

/// A file with more objects than this has them one to a row.
constexpr std::size_t kMostKeys = 1000;

std::string listed(const std::vector<Hdf5Entry>& arrays) {
  constexpr std::size_t kShown = 4;
  std::vector<std::string> items;
  for (const Hdf5Entry& array : std::span(arrays).first(std::min(kShown, arrays.size())))
    items.push_back(
        fmt::format("'{}' of {} ({})", excerpt(array.key), array.type, fmt::join(array.shape, ", ")));
  return fmt::format("{}{}", fmt::join(items, ", "), arrays.size() > kShown ? " and more" : "");
}

/// The only matrix in a file may be the labels of waveforms that are stored in another way.
void refuse_if_beside_the_data(const Hdf5File& file, const Hdf5Entry& array,
                               const std::vector<Hdf5Entry>& others) {
  constexpr double kDwarfed = 4;
  double other_bytes = 0;
  std::pair<double, const Hdf5Entry*> largest{0, nullptr};
  for (const Hdf5Entry& other : others) {
    const double bytes = file.glance_at(other.key).bytes;
    other_bytes += bytes;
    if (bytes > largest.first) largest = {bytes, &other};
  }
  if (other_bytes <= kDwarfed * file.glance_at(array.key).bytes) return;
  throw UsageError({.file = file.path()},
                   fmt::format("holds {}, but most of its data is in arrays of another form, such as {}",
                               listed({array}), listed({*largest.second})),
                   fmt::format("name the waveforms, or a group with an array for each row, by {}; they must "
                               "be numbers, as (rows, channels, frames) or (rows, frames)",
                               option("dataset_key")));
}

void refuse_if_labels(const Hdf5File& file, const Hdf5Entry& array) {
  const std::string name = lower_case(array.key.substr(array.key.rfind('/') + 1));
  const bool is_named_so =
      name == "y" || name.find("label") != std::string::npos || name.find("target") != std::string::npos;
  if (array.shape.size() != 2 || !(is_named_so || array.type == "bool")) return;
  throw UsageError({.file = file.path()},
                   fmt::format("holds only {}, which looks like labels", listed({array})),
                   fmt::format("name the file with the waveforms, or this array by {} if it holds them",
                               option("dataset_key")));
}

bool is_encoded(const Hdf5File& file, const Hdf5Entry& entry) {
  if (!entry.is_group) return file.glance_at(entry.key).is_encoded_audio;
  const std::vector<std::string> names = file.members(entry.key);
  const std::optional<Hdf5Entry> first =
      names.empty() ? std::nullopt : file.find(fmt::format("{}/{}", entry.key, names.front()));
  return first && !first->is_group && is_encoded(file, *first);
}

/// The array or group that holds `clips`, which are encoded, and any others like them.
Hdf5Entry holder_of_clips(const Hdf5File& file, const Hdf5Entry& clips,
                          const std::vector<std::string>& keys) {
  const bool is_one_clip = clips.shape.size() == (clips.holds_numbers ? 1U : 0U);
  const std::string group = clips.key.substr(0, clips.key.rfind('/') + 1);
  for (const std::string& key : keys) {
    const bool is_its_like =
        is_one_clip && key.starts_with(group) && key.find('/', group.size()) == std::string::npos;
    const std::optional<Hdf5Entry> other = key == clips.key || is_its_like ? std::nullopt : file.find(key);
    if (!other || other->is_group || !is_encoded(file, *other)) continue;
    throw UsageError({.file = file.path()},
                     "holds encoded audio files in several places: " + listed({clips, *other}),
                     "name one array or group by " + option("dataset_key"));
  }
  if (!is_one_clip) return clips;
  Hdf5Entry holder{.key = group.empty() ? "/" : group.substr(0, group.size() - 1), .is_group = true};
  const auto is_clip = [&](const std::string& name) {
    const std::optional<Hdf5Entry> entry = file.find(group + name);
    return entry && !entry->is_group && is_encoded(file, *entry);
  };
  const std::vector<std::string> names = file.members(holder.key);
  if (names.size() > 1 && is_clip(names.front()) && is_clip(names.back())) return holder;
  throw DataError(
      {.file = file.path()},
      fmt::format("holds encoded audio files in {}, and nothing tells where each ends", listed({clips})),
      "save them as an array of h5py.vlen_dtype('uint8') with a value for each row");
}

/// `is_wary` of signs that the array is not what the file is about.
Hdf5Entry only_waveform_array(const Hdf5File& file, bool is_wary) {
  const std::vector<std::string> keys = file.keys(kMostKeys);
  std::vector<Hdf5Entry> fitting;
  std::vector<Hdf5Entry> others;
  for (const std::string& key : keys) {
    const std::optional<Hdf5Entry> entry = file.find(key);
    if (is_wary && !entry) file.require_link_targets(key);
    if (!entry || entry->is_group) continue;
    if (is_wary && is_encoded(file, *entry)) return holder_of_clips(file, *entry, keys);
    const bool fits = entry->holds_numbers && (entry->shape.size() == 2 || entry->shape.size() == 3);
    (fits ? fitting : others).push_back(*entry);
  }
  const Place place{.file = file.path()};
  if (fitting.size() == 1 && keys.size() < kMostKeys) {
    if (is_wary) refuse_if_beside_the_data(file, fitting.front(), others);
    if (is_wary) refuse_if_labels(file, fitting.front());
    return fitting.front();
  }
  if (!fitting.empty()) {
    throw UsageError(place, "holds several arrays that could be the waveforms: " + listed(fitting),
                     "name one, or a group with an array for each row, by " + option("dataset_key"));
  }
  if (others.empty()) throw DataError(place, "holds no arrays", "check that it is the right file");
  throw DataError(
      place, "holds no array of numbers with 2 or 3 axes, only " + listed(others),
      "store waveforms as (rows, channels, frames), or name a group with an array for each row by " +
          option("dataset_key"));
}

Hdf5Entry choose(const Hdf5File& file, const std::string& wanted, bool has_trace_names, bool is_wary) {
  const std::string key = wanted.empty() ? "data" : wanted;
  const std::optional<Hdf5Entry> entry = file.find(key);
  if (!entry && is_wary) file.require_link_targets(key);
  if (entry && is_wary && wanted.empty() && !entry->is_group && is_encoded(file, *entry))
    return holder_of_clips(file, *entry, {});
  if (!wanted.empty()) {
    if (entry) return *entry;
    throw UsageError({.file = file.path()}, fmt::format("has no array or group '{}'", excerpt(wanted)),
                     suggest(wanted, file.keys(kMostKeys)));
  }
  if (entry && (!entry->is_group || has_trace_names)) return *entry;
  if (entry && file.find("data_format")) {
    throw DataError({.file = file.path()},
                    "is laid out for SeisBench, but no table with its trace names is beside it",
                    "name the CSV file that has the field trace_name by " + option("metas"));
  }
  if (!has_trace_names) return only_waveform_array(file, is_wary);
  // The names may also be mere labels for the rows of one array.
  const std::vector<std::string> keys = file.keys(2);
  const std::optional<Hdf5Entry> only = keys.size() == 1 ? file.find(keys.front()) : std::nullopt;
  return only && only->shape.size() == 3 ? *only : Hdf5Entry{.key = "/", .is_group = true};
}

/// A matrix of numbers that the user names means samples, whatever they look like.
bool holds_clips(const Hdf5File& file, const Hdf5Entry& entry, bool is_named, bool has_trace_names) {
  return !(entry.is_group ? has_trace_names : is_named && entry.holds_numbers) && is_encoded(file, entry);
}

/// Nothing records hundreds of channels for a few frames.
bool has_channels_last(const Shape& shape) {
  constexpr std::int64_t kFewestFrames = 256;
  constexpr std::int64_t kMostChannels = 16;
  return shape.size() == 3 && shape[1] >= kFewestFrames && shape[2] <= kMostChannels;
}

}  // namespace

Hdf5Key choose_hdf5_key(const std::string& path, const std::string& wanted, bool has_trace_names,
                        const OpenOptions& options) {
  const auto build = [&](const Hdf5File& file, std::uint64_t /*file_bytes*/, IndexWriter& writer) {
    const Hdf5Entry entry = choose(file, wanted, has_trace_names, !options.old_reading);
    writer.section("key").add_text(entry.key);
    return Json{
        {"is_group", entry.is_group},
        {"holds_clips", !options.old_reading && holds_clips(file, entry, !wanted.empty(), has_trace_names)},
        {"has_channels_last", has_channels_last(entry.shape)},
        {"lies_in_other_files", !entry.is_group && file.lies_in_other_files(entry.key)}};
  };
  const IndexPtr index =
      open_hdf5_index(path, fmt::format("key-2 {} {} {}", has_trace_names, options.old_reading, wanted), 0,
                      build, options)
          .index;
  const Records<char> key = index->records<char>("key");
  return {.key = std::string(TextRef{.size = key.size()}.in(key)),
          .is_group = index->summary().at("is_group"),
          .holds_clips = index->summary().at("holds_clips"),
          .has_channels_last = index->summary().at("has_channels_last"),
          .lies_in_other_files = index->summary().at("lies_in_other_files")};
}

}  // namespace shardwave
