#include "shardwave/loaders/batching/added_columns.h"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <numeric>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/tbb_use.h"

namespace shardwave {
namespace {

std::vector<std::string> names_in(const AddedColumns::OfCrop& crop) {
  std::vector<std::string> names;
  names.reserve(crop.arrays.size() + crop.texts.size());
  for (const auto& [name, values] : crop.arrays) names.push_back(name);
  for (const auto& [name, text] : crop.texts) names.push_back(name + " (text)");
  return names;
}

std::int64_t stored_frames_of(const Example::Values& values) {
  return values.array.shape().empty() ? 1 : values.array.shape()[values.time_axis];
}

std::string form_in_words(const Example::Values& values) {
  std::vector<std::string> lengths;
  for (const std::int64_t length : values.array.shape())
    lengths.push_back(lengths.size() == values.time_axis ? "time" : std::to_string(length));
  return fmt::format("{} ({})", name_of(values.array.dtype()), fmt::join(lengths, ", "));
}

/// One value of the padding. Empty for zero.
std::vector<std::byte> padding_bytes_of(const std::string& name, const Example::Values& values) {
  if (values.padding == 0) return {};
  const DType dtype = values.array.dtype();
  const Array wide(is_floating(dtype) ? DType::kFloat64 : DType::kInt64, {});
  if (is_floating(dtype)) {
    wide.values<double>()[0] = values.padding;
  } else {
    wide.values<std::int64_t>()[0] = std::llround(values.padding);
  }
  try {
    const Array own = cast(wide, dtype);
    return {own.bytes().begin(), own.bytes().end()};
  } catch (const DataError&) {
    throw UsageError(
        {}, fmt::format("'{}' is {}, which cannot be padded with {:g}", name, name_of(dtype), values.padding),
        "choose another padding or another type");
  }
}

void pad_with(std::span<std::byte> out, std::span<const std::byte> padding) {
  if (padding.empty()) std::ranges::fill(out, std::byte{});
  for (std::size_t i = 0; !padding.empty() && i < out.size(); i += padding.size())
    std::ranges::copy(padding, &out[i]);
}

void copy_padded(const Example::Values& values, std::span<std::byte> out,
                 std::span<const std::byte> padding) {
  const Shape& shape = values.array.shape();
  const auto before = shape.begin() + static_cast<std::ptrdiff_t>(shape.empty() ? 0 : values.time_axis);
  const auto runs =
      static_cast<std::size_t>(std::accumulate(shape.begin(), before, std::int64_t{1}, std::multiplies()));
  const std::size_t run_bytes = values.array.bytes().size() / runs;
  const std::size_t room_bytes = out.size() / runs;
  for (std::size_t run = 0; run < runs; ++run) {
    const std::span<std::byte> room = out.subspan(run * room_bytes, room_bytes);
    std::ranges::copy(values.array.bytes().subspan(run * run_bytes, run_bytes), room.begin());
    pad_with(room.subspan(run_bytes), padding);
  }
}

void require_free(const Batch& batch, const std::string& name) {
  if (!batch.arrays.contains(name) && !batch.texts.contains(name)) return;
  throw UsageError({}, fmt::format("a batch would have two arrays called '{}'", name),
                   "let the transform choose another name");
}

}  // namespace

AddedColumns::AddedColumns(std::int64_t size, std::optional<int> views)
    : views_(views), crops_(static_cast<std::size_t>(size * views.value_or(1))) {}

bool AddedColumns::empty() const { return std::ranges::none_of(crops_, &std::optional<OfCrop>::has_value); }

void AddedColumns::add_to(Batch& batch, const Allocate& allocate) const {
  const auto first = std::ranges::find_if(crops_, &std::optional<OfCrop>::has_value);
  if (first == crops_.end()) return;
  const std::vector<std::string> names = names_in(first->value());
  for (const std::optional<OfCrop>& crop : crops_) {
    if (!crop || names_in(*crop) == names) continue;
    throw UsageError(
        crop->place,
        fmt::format("the transforms gave it [{}], but row {} [{}]", fmt::join(names_in(*crop), ", "),
                    first->value().place.row.value_or(0), fmt::join(names, ", ")),
        "give all rows the same columns; a Map should return the changed ones alone, since of a copy of the "
        "row only what differs is taken");
  }
  for (const auto& [name, values] : first->value().arrays) add_array(batch, name, allocate);
  for (const auto& [name, text] : first->value().texts) {
    require_free(batch, name);
    std::vector<std::string>& texts = batch.texts[name];
    for (std::size_t i = 0; i < crops_.size(); i += views_.value_or(1))
      texts.push_back(crops_[i] && !crops_[i]->is_stand_in ? crops_[i]->texts.at(name) : "");
  }
}

std::pair<const Example::Values*, std::int64_t> AddedColumns::form_of(const std::string& name) const {
  const Example::Values* model = nullptr;
  std::int64_t frames = 0;
  for (const std::optional<OfCrop>& crop : crops_) {
    if (!crop) continue;
    const Example::Values& own = crop->arrays.at(name);
    if (stored_frames_of(own) > own.room.value_or(INT64_MAX)) {
      throw UsageError(crop->place,
                       fmt::format("its '{}' has a length of {}, but is to be padded to {}", name,
                                   stored_frames_of(own), own.room.value_or(0)),
                       "pad to more, cut it, or reject such rows");
    }
    frames = std::max(frames, own.room.value_or(stored_frames_of(own)));
    // An empty list has no type of its own.
    if (model == nullptr || model->array.bytes().empty()) model = &own;
    if (own.array.bytes().empty() || form_in_words(own) == form_in_words(*model)) continue;
    throw UsageError(crop->place,
                     fmt::format("its '{}' is {}, but another row's is {}", name, form_in_words(own),
                                 form_in_words(*model)),
                     "give all rows one type, and let only the time axis differ");
  }
  return {model, frames};
}

void AddedColumns::add_array(Batch& batch, const std::string& name, const Allocate& allocate) const {
  const auto form = form_of(name);
  const Example::Values& model = *form.first;
  const Shape slots = views_ ? Shape{batch.size, *views_} : Shape{batch.size};
  Shape shape = model.array.shape();
  const bool has_time = !shape.empty();
  if (has_time) shape[model.time_axis] = form.second;
  shape.insert(shape.begin(), slots.begin(), slots.end());
  const Array all(model.array.dtype(), shape, allocate(array_bytes(model.array.dtype(), shape)));
  const Array lengths(DType::kInt64, slots);
  const std::vector<std::byte> padding = padding_bytes_of(name, model);
  const std::size_t crop_bytes = all.bytes().size() / crops_.size();
  const auto fill = [&](std::size_t i) {
    const Example::Values* own = crops_[i] && !crops_[i]->is_stand_in ? &crops_[i]->arrays.at(name) : nullptr;
    const std::span<std::byte> out = all.bytes().subspan(i * crop_bytes, crop_bytes);
    lengths.values<std::int64_t>()[i] = own != nullptr ? own->frames() : 0;
    if (own != nullptr && !own->array.bytes().empty()) {
      copy_padded(*own, out, padding);
    } else {
      pad_with(out, padding);
    }
  };
  if (may_use_tbb()) {
    run_isolated([&] { tbb::parallel_for(std::size_t{0}, crops_.size(), fill); });
  } else {
    for (std::size_t crop = 0; crop < crops_.size(); ++crop) fill(crop);
  }
  require_free(batch, name);
  batch.arrays.emplace(name, all);
  if (!has_time) return;
  require_free(batch, name + "_length");
  batch.arrays.emplace(name + "_length", lengths);
}

}  // namespace shardwave
