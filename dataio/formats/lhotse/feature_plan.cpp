#include "shardwave/dataio/formats/lhotse/feature_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

constexpr const char* kStoreFeatures = "store them with Lhotse's compute_and_store_features()";
constexpr double kMostBins = 1 << 20;

FeatureStorage storage_named(const CutFields& fields, const Json& name) {
  constexpr auto kStorages = std::to_array<std::pair<const char*, FeatureStorage>>({
      {"numpy_files", FeatureStorage::kNumpyFile},
      {"lilcom_files", FeatureStorage::kLilcomFile},
      {"lilcom_chunky", FeatureStorage::kLilcomChunky},
      {"numpy_hdf5", FeatureStorage::kNumpyHdf5},
      {"lilcom_hdf5", FeatureStorage::kLilcomHdf5},
      {"chunked_lilcom_hdf5", FeatureStorage::kChunkedLilcomHdf5},
  });
  for (const auto& [known, storage] : kStorages) {
    if (name == known) return storage;
  }
  fields.refuse(fmt::format("features in the storage '{}' are not supported", shown_value(name)),
                "copy them with Lhotse's copy_feats() and a LilcomChunkyWriter");
}

std::int64_t feature_frames(const FeaturePlan& plan, double seconds) {
  return (std::llrint(seconds * plan.rate_hz) + (plan.hop / 2)) / plan.hop;
}

FeaturePlan with_form(const CutFields& fields, const Json& holder) {
  FeaturePlan plan{.bins = static_cast<std::int64_t>(fields.number(holder, "num_features", 1, kMostBins)),
                   .rate_hz = fields.rate_hz(holder)};
  plan.hop =
      std::max<std::int64_t>(1, std::llrint(fields.number(holder, "frame_shift", 1e-7, 1e4) * plan.rate_hz));
  return plan;
}

FeaturePlan plan_of_stored(const CutFields& fields, const Json& cut) {
  const Json& features = member_of(cut, "features");
  if (features.is_null()) fields.refuse("the cut has no features", kStoreFeatures);
  FeaturePlan plan = with_form(fields, features);
  plan.storage = storage_named(fields, member_of(features, "storage_type"));
  const Json& path = member_of(features, "storage_path");
  const Json& key = member_of(features, "storage_key");
  if (!path.is_string() || !key.is_string()) fields.refuse("the features lack a storage_path or storage_key");
  plan.path = path;
  plan.key = key;
  if (plan.storage == FeatureStorage::kNumpyFile || plan.storage == FeatureStorage::kLilcomFile)
    plan.path.append(plan.key.starts_with('/') || plan.path.empty() ? "" : "/").append(plan.key);
  const double skipped_s = fields.seconds(cut, "start") - fields.seconds(features, "start");
  if (skipped_s < -1e-3) fields.refuse("the cut starts before its features");
  plan.first = feature_frames(plan, std::max(0.0, skipped_s));
  plan.stored_frames = plan.frames = feature_frames(plan, fields.seconds(cut, "duration"));
  return plan;
}

FeaturePlan plan_of_any(const CutFields& fields, const Json& cut, const Json& type);

FeaturePlan plan_of_padded(const CutFields& fields, const Json& cut) {
  const std::vector<const Json*> tracks = audible_tracks(cut);
  const auto is_padding = [&](const Json* track) {
    return fields.kind_of(member_of(*track, "cut"), member_of(*track, "type")) == CutKind::kPadding;
  };
  if (tracks.size() < 2 || !member_of(*tracks[0], "snr").is_null() ||
      fields.number(*tracks[0], "offset").value_or(0) != 0 ||
      !std::all_of(tracks.begin() + 1, tracks.end(), is_padding)) {
    fields.refuse("mixing the features of a 'MixedCut' is not supported, only padding at their end",
                  kStoreFeatures);
  }
  FeaturePlan plan = plan_of_any(fields, member_of(*tracks[0], "cut"), member_of(*tracks[0], "type"));
  plan.padding = static_cast<float>(fields.number(member_of(*tracks[1], "cut"), "feat_value", -1e30, 1e30));
  for (const Json* track : std::span(tracks).subspan(1)) {
    const double end_s =
        fields.seconds(*track, "offset") + fields.seconds(member_of(*track, "cut"), "duration");
    plan.frames = std::max(plan.frames, feature_frames(plan, end_s));
  }
  return plan;
}

FeaturePlan plan_of_any(const CutFields& fields, const Json& cut, const Json& type) {
  const CutKind kind = fields.kind_of(cut, type);
  if (kind == CutKind::kData) return plan_of_stored(fields, cut);
  if (kind == CutKind::kMixed) return plan_of_padded(fields, cut);
  if (member_of(cut, "num_frames").is_null()) fields.refuse("the cut has no features", kStoreFeatures);
  FeaturePlan plan = with_form(fields, cut);
  plan.frames = static_cast<std::int64_t>(fields.number(cut, "num_frames", 0, 1e12));
  plan.padding = static_cast<float>(fields.number(cut, "feat_value", -1e30, 1e30));
  return plan;
}

}  // namespace

FeaturePlan plan_of_features(const CutFields& fields, const Json& cut) {
  FeaturePlan plan = plan_of_any(fields, cut, Json());
  if (plan.frames == 0) fields.refuse("the cut is shorter than a frame of its features", "remove the row");
  return plan;
}

std::span<const std::string> fields_of_feature_plans() {
  static const std::array<std::string, 10> names{"type",          "features",   "start",        "duration",
                                                 "tracks",        "num_frames", "num_features", "frame_shift",
                                                 "sampling_rate", "feat_value"};
  return names;
}

}  // namespace shardwave
