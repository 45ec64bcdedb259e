#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardwave/dataio/audio/samples/decoder.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/loaders/transforms/example.h"

namespace shardwave {

/// Further audio that a slot needs, from any other row that passes the filters. It has the slot's rate and
/// channels, starts at random, and is as long as the slot's crop where its row allows.
struct Partner {
  /// Decides the row and the start.
  RandomKey key;
  /// Among the loader's sources. Unset: the transform's partner_source(), or else that of the slot's row.
  std::optional<std::size_t> source;
  /// Empty: the first audio column.
  std::string column;
  /// If set, it is the opening of its row, at most so long and with its own channels.
  std::optional<double> opening_s;
};

class Transform;
using TransformPtr = std::shared_ptr<const Transform>;

/// Changes each example on the loader's threads. It is immutable, and its results depend on its arguments
/// alone, which keeps batches the same on any number of ranks. docs/transforms.md has an example.
class Transform {
 public:
  virtual ~Transform() = default;

  /// Called before anything is read, and more than once.
  virtual std::vector<Partner> plan(RandomKey /*key*/) const { return {}; }
  /// `partners` are those of plan(key). A DataError makes the slot's row bad.
  virtual void apply(Example& example, std::span<const Planar> partners, RandomKey key) const = 0;

  /// Its name and all its settings, as {name: settings}. States record this.
  virtual Json json() const = 0;
  /// An evaluation leaves out the random ones.
  virtual bool is_random() const = 0;
  /// What it keeps of such a one, if anything.
  virtual TransformPtr without_draws() const { return nullptr; }

  // What it needs, which is asked once as a loader starts.
  /// If so, a loader without audio is refused.
  virtual bool needs_audio() const { return true; }
  virtual bool reads_fields() const { return false; }
  /// A loader without a rate of its own takes this one.
  virtual std::optional<int> sample_rate() const { return std::nullopt; }
  /// A dataset of its own, for its partners. It lives as long as the transform.
  virtual const SourceSpec* partner_source() const { return nullptr; }
  /// Checks the columns that it will get, and adds the names of its own. Returns what is to take its place
  /// with these columns, or null.
  virtual TransformPtr fit(ExampleForm& /*form*/) const { return nullptr; }
  /// Throws UsageError if audio of this format, with the frames of the longest crop, does not suit it. Those
  /// are INT64_MAX if the rows decide.
  virtual void check(const AudioFormat& /*crops*/) const {}
};

}  // namespace shardwave
