#include "shardwave/loaders/transforms/example.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {

Example::Audio* Example::find_audio(std::string_view name) {
  const auto found = name.empty() ? audio.begin() : std::ranges::find(audio, name, &Audio::name);
  return found == audio.end() ? nullptr : &*found;
}

const Planar& Example::samples_of(std::string_view name) {
  if (const Audio* found = find_audio(name)) return found->samples;
  throw UsageError({}, fmt::format("a transform needs the audio '{}', which the row lacks", name),
                   "name another column");
}

Planar Example::add_audio(std::string name, Planar like) {
  const Array memory(DType::kFloat32, {like.channels, like.stride});
  like.data = memory.values<float>().data();
  audio.push_back({std::move(name), like, memory});
  return like;
}

bool ExampleForm::has_audio(std::string_view name) const { return std::ranges::count(audio, name) > 0; }

bool ExampleForm::has_array(std::string_view name) const { return std::ranges::count(arrays, name) > 0; }

void ExampleForm::require_audio(std::string_view transform, const std::string& name) const {
  if (name.empty() || has_audio(name)) return;
  throw UsageError({},
                   fmt::format("{} names '{}', which is no audio column in use", transform, excerpt(name)),
                   audio.empty() ? "leave the transform out" : suggest(name, audio));
}

void ExampleForm::require_array(std::string_view transform, const std::string& name) const {
  if (is_open || has_array(name)) return;
  throw UsageError(
      {}, fmt::format("{} names '{}', which is no array column in use", transform, excerpt(name)),
      arrays.empty() ? "put a transform that makes it, such as mel, before it" : suggest(name, arrays));
}

void ExampleForm::require_unused(std::string_view transform, const std::string& name) const {
  if (!name.empty() && !has_audio(name) && !has_array(name)) return;
  throw UsageError({}, fmt::format("{} cannot add a column called '{}'", transform, excerpt(name)),
                   "give it a name that no other column has");
}

}  // namespace shardwave
