#include "shardwave/inspect/statistics/tallies.h"

#include <algorithm>
#include <numeric>

#include "shardwave/dataio/audio/convert/levels.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/inspect/rows/row_reading.h"
#include "shardwave/inspect/statistics/distribution.h"

namespace shardwave {
namespace {

/// The largest 16-bit sample.
constexpr float kFullScale = 32767.0F / 32768;
/// -60 dB.
constexpr double kSilentPower = 1e-6;
constexpr std::size_t kMostChannels = 1U << 14U;
constexpr std::size_t kMostCodebooks = 128;
constexpr double kTokenLimit = 1U << 18U;

/// Calls `visit(channel, values, stride)`: value i belongs to the channel `channel + i * stride`.
template <class Visit>
void for_each_run(const Array& array, const TimeLayout& layout, const Visit& visit) {
  const std::size_t run = layout.after == 1 ? layout.frames : layout.after;
  for_each_piece(array, [&](std::span<const double> values, std::size_t at) {
    while (!values.empty()) {
      const std::size_t count = std::min(values.size(), run - (at % run));
      const std::size_t channel = (at / (layout.frames * layout.after) * layout.after) + (at % layout.after);
      visit(channel, values.first(count), std::size_t{layout.after == 1 ? 0U : 1U});
      values = values.subspan(count);
      at += count;
    }
  });
}

TimeLayout as_one_channel(TimeLayout layout) {
  layout.frames *= layout.channels();
  layout.before = layout.after = 1;
  return layout;
}

}  // namespace

void LevelTally::add(const AudioColumn& audio, std::uint64_t row) {
  const AudioFormat format = audio.format(row);
  std::optional<Levels> levels;
  try {
    levels.emplace(format, true);
  } catch (const DataError&) {
    levels.emplace(format, false);  // Loudness is not defined for every rate and number of channels.
  }
  const std::int64_t window = std::max(1, format.sample_rate_hz / 20);
  std::uint64_t clipped = 0;
  std::int64_t silent_frames = 0;
  for_each_block(audio, row, [&](const Planar& block) {
    levels->add(block);
    for (std::int64_t first = 0; first < block.frames; first += window) {
      const Planar part = block.slice(first, std::min(window, block.frames - first));
      double energy = 0;
      for (int c = 0; c < part.channels; ++c) {
        for (const float sample : part.channel(c)) {
          energy += double{sample} * sample;
          clipped += std::abs(sample) >= kFullScale ? 1 : 0;
        }
      }
      if (energy < kSilentPower * static_cast<double>(part.frames * part.channels))
        silent_frames += part.frames;
    }
  });
  loudness_lufs_.push_back(levels->loudness_lufs());
  peaks_db_.push_back(levels->peak_db());
  clipped_samples_ += clipped;
  clipped_rows_ += clipped > 0 ? 1 : 0;
  silent_rows_ += silent_frames == format.frames ? 1 : 0;
  seconds_ += format.seconds();
  silent_seconds_ += static_cast<double>(silent_frames) / format.sample_rate_hz;
}

void LevelTally::merge(const LevelTally& later) {
  loudness_lufs_.insert(loudness_lufs_.end(), later.loudness_lufs_.begin(), later.loudness_lufs_.end());
  peaks_db_.insert(peaks_db_.end(), later.peaks_db_.begin(), later.peaks_db_.end());
  clipped_samples_ += later.clipped_samples_;
  clipped_rows_ += later.clipped_rows_;
  silent_rows_ += later.silent_rows_;
  seconds_ += later.seconds_;
  silent_seconds_ += later.silent_seconds_;
}

Json LevelTally::describe() const {
  return {{"kind", "levels"},
          {"loudness_lufs", describe_distribution(loudness_lufs_)},
          {"peak_db", describe_distribution(peaks_db_)},
          {"clipped_samples", clipped_samples_},
          {"clipped_rows", clipped_rows_},
          {"silent_rows", silent_rows_},
          {"silent_share", seconds_ > 0 ? silent_seconds_ / seconds_ : 0}};
}

void MomentTally::add(const ArrayColumn& arrays, std::uint64_t row) {
  const Array array = arrays.read(row, local_storage());
  if (array.bytes().empty() || is_complex(array.dtype())) return;
  TimeLayout layout(array.shape(), arrays.summary());
  // A vector of fixed length with no rate is an embedding: one frame.
  if (array.shape().size() == 1 && !arrays.summary().rate && arrays.summary().has_one_shape())
    std::swap(layout.frames, layout.after);
  if (layout.channels() > kMostChannels) layout = as_one_channel(layout);

  MomentTally own;
  own.frames_ = layout.frames;
  own.means_.resize(layout.channels());
  own.squares_.resize(layout.channels());
  // Two passes, since a sum of squares loses a small deviation beside a large mean.
  for_each_run(array, layout, [&](std::size_t channel, std::span<const double> values, std::size_t stride) {
    const auto [least, most] = std::ranges::minmax(values);
    own.least_ = std::min(own.least_, least);
    own.most_ = std::max(own.most_, most);
    for (std::size_t i = 0; i < values.size(); ++i) own.means_[channel + (i * stride)] += values[i];
  });
  for (double& mean : own.means_) mean /= static_cast<double>(layout.frames);
  for_each_run(array, layout, [&](std::size_t channel, std::span<const double> values, std::size_t stride) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double distance = values[i] - own.means_[channel + (i * stride)];
      own.squares_[channel + (i * stride)] += distance * distance;
    }
  });
  if (!std::isfinite(std::accumulate(own.squares_.begin(), own.squares_.end(), 0.0)))
    throw DataError({}, "holds a value that is not finite", "");
  merge(own);
}

MomentTally MomentTally::pooled() const {
  MomentTally all;
  MomentTally channel = *this;
  for (std::size_t i = 0; i < means_.size(); ++i) {
    channel.means_ = {means_[i]};
    channel.squares_ = {squares_[i]};
    all.merge(channel);
  }
  return all;
}

void MomentTally::merge(const MomentTally& later) {
  if (later.frames_ == 0) return;
  if (frames_ == 0) {
    *this = later;
    return;
  }
  if (later.means_.size() != means_.size()) {
    *this = pooled();
    merge(later.pooled());
    return;
  }
  const double share = static_cast<double>(later.frames_) / static_cast<double>(frames_ + later.frames_);
  for (std::size_t i = 0; i < means_.size(); ++i) {
    const double gap = later.means_[i] - means_[i];
    means_[i] += gap * share;
    squares_[i] += later.squares_[i] + (gap * gap * share * static_cast<double>(frames_));
  }
  frames_ += later.frames_;
  least_ = std::min(least_, later.least_);
  most_ = std::max(most_, later.most_);
}

Json MomentTally::describe() const {
  std::vector<double> deviations = squares_;
  for (double& value : deviations) value = std::sqrt(value / static_cast<double>(frames_));
  return {{"kind", "channels"}, {"frames", frames_}, {"min", least_},
          {"max", most_},       {"mean", means_},    {"std", deviations}};
}

void TokenTally::add(const ArrayColumn& arrays, std::uint64_t row) {
  const Array array = arrays.read(row, local_storage());
  if (array.bytes().empty()) return;
  TimeLayout layout(array.shape(), arrays.summary());
  // With nothing to say which axis is time, (8, 750) is eight codebooks, as (750, 8) is.
  if (layout.channels() > kMostCodebooks && layout.before == 1 && !arrays.summary().rate) {
    layout.before = layout.frames;
    layout.frames = layout.after;
    layout.after = 1;
  }
  if (layout.channels() > kMostCodebooks) layout = as_one_channel(layout);
  counts_.resize(std::max(counts_.size(), layout.channels()));
  for_each_run(array, layout, [&](std::size_t channel, std::span<const double> values, std::size_t stride) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      least_ = std::min(least_, values[i]);
      most_ = std::max(most_, values[i]);
      if (!(values[i] >= 0 && values[i] < kTokenLimit)) {
        ++others_;
        continue;
      }
      std::vector<std::uint64_t>& counts = counts_[channel + (i * stride)];
      const auto token = static_cast<std::size_t>(values[i]);
      if (token >= counts.size()) counts.resize(token + 1);
      ++counts[token];
    }
  });
}

void TokenTally::merge(const TokenTally& later) {
  counts_.resize(std::max(counts_.size(), later.counts_.size()));
  for (std::size_t book = 0; book < later.counts_.size(); ++book) {
    const std::vector<std::uint64_t>& more = later.counts_[book];
    counts_[book].resize(std::max(counts_[book].size(), more.size()));
    for (std::size_t token = 0; token < more.size(); ++token) counts_[book][token] += more[token];
  }
  others_ += later.others_;
  least_ = std::min(least_, later.least_);
  most_ = std::max(most_, later.most_);
}

Json TokenTally::describe() const {
  Json codebooks = Json::array();
  for (const std::vector<std::uint64_t>& counts : counts_) {
    const std::uint64_t tokens = std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
    std::uint64_t used = 0;
    double entropy = 0;
    for (const std::uint64_t count : counts) {
      if (count == 0) continue;
      const double share = static_cast<double>(count) / static_cast<double>(tokens);
      entropy -= share * std::log(share);
      ++used;
    }
    codebooks.push_back(
        {{"tokens", tokens}, {"used", used}, {"perplexity", used > 0 ? std::exp(entropy) : 0}});
  }
  return {{"kind", "tokens"},
          {"min", least_},
          {"max", most_},
          {"other_values", others_},
          {"codebooks", codebooks}};
}

}  // namespace shardwave
