#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/audio/samples/planar.h"
#include "shardwave/dataio/core/array.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {

/// The columns of one crop, without padding. A transform changes their values in place, and may add more.
struct Example {
  struct Audio {
    std::string name;
    /// Its stride is the length that the batch has room for.
    Planar samples;
    /// Unset if the samples lie in the batch.
    std::optional<Array> memory;
  };

  struct Values {
    Array array;
    std::size_t time_axis = 0;
    // These three count only for a column that a transform adds.
    /// Set if the array has some padding already.
    std::optional<std::int64_t> length;
    /// What to pad it to, the same for all rows of a step. Unset: the longest in the rank's batch.
    std::optional<std::int64_t> room;
    double padding = 0;

    std::int64_t frames() const {
      return length.value_or(array.shape().empty() ? 1 : array.shape()[time_axis]);
    }
  };

  /// The first is the one by which levels are judged.
  std::vector<Audio> audio;
  int sample_rate_hz = 0;
  /// Array columns with their stored types and axes, number fields and class fields.
  std::map<std::string, Values, std::less<>> arrays;
  std::map<std::string, std::string, std::less<>> texts;

  std::size_t source = 0;
  std::uint64_t row = 0;
  double start_s = 0;
  /// The row's metas and texts that the batch does not have, if a transform reads_fields(). Else null.
  Json fields;

  /// Another row then takes the slot, and in an evaluation it is masked.
  bool is_rejected = false;

  /// Null if there is none. An empty name stands for the first.
  Audio* find_audio(std::string_view name);
  /// Throws UsageError if there is none.
  const Planar& samples_of(std::string_view name);
  /// A new column of that form, whose samples are uninitialised.
  Planar add_audio(std::string name, Planar like);
};

/// The names of an Example's columns, as they are known before any is read.
struct ExampleForm {
  /// Those that a partner has too.
  std::vector<std::string> stored_audio;
  std::vector<std::string> audio;
  /// With the number fields and class fields.
  std::vector<std::string> stored_arrays;
  std::vector<std::string> arrays;
  /// A transform may have added arrays that are not named here.
  bool is_open = false;

  bool has_audio(std::string_view name) const;
  bool has_array(std::string_view name) const;
  // These throw UsageError, which names the `transform`.
  void require_audio(std::string_view transform, const std::string& name) const;
  void require_array(std::string_view transform, const std::string& name) const;
  void require_unused(std::string_view transform, const std::string& name) const;
};

}  // namespace shardwave
