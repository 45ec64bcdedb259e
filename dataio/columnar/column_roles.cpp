#include "shardwave/dataio/columnar/column_roles.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "shardwave/dataio/audio/glance.h"
#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/columnar/values/faults.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::columnar {
namespace {

using Role = ColumnRole::Kind;

/// On average in a row. What is larger is no field.
constexpr std::uint64_t kMostFieldNumbers = 128;
constexpr std::uint64_t kMostFieldBytes = 1024;

bool is_among(const std::string& name, std::string_view words) {
  return words.find(fmt::format(" {} ", lower_case(name))) != std::string_view::npos;
}

bool names_audio(const std::string& name) {
  return is_among(name, " audio array samples signal sound speech wav wave waveform ");
}

class RoleChooser {
 public:
  RoleChooser(ColumnarFile& file, const ByteSource& bytes, const ClassNames& classes)
      : file_(file),
        outline_(file.outline()),
        bytes_(bytes),
        classes_(classes),
        features_(outline_.hub_metadata) {}

  std::optional<ColumnRole> role_of(std::size_t number) {
    const Leaf& leaf = outline_.leaves[number];
    if (leaf.is_field_only) return std::nullopt;
    if (leaf.type.kind == Scalar::Kind::kBinary && leaf.type.bytes == 0) return role_of_bytes(number);
    const auto first_list = std::ranges::find(leaf.path, kItem);
    const auto axes = std::ranges::count(leaf.path, kItem);
    const std::string name = dotted(leaf.path);
    if (!dtype_for(leaf.type) || axes == 0 || axes > kMaxListAxes || axes != leaf.path.end() - first_list ||
        classes_.contains(name) || features_.classes.contains(name))
      return std::nullopt;
    ColumnRole role{Role::kNumbers, name, leaf.path, leaf.type, per_row(leaf.values) <= kMostFieldNumbers};
    const bool can_be_samples =
        leaf.type.kind == Scalar::Kind::kFloat || dtype_for(leaf.type) == DType::kInt16;
    ValuePath around(leaf.path.begin(), first_list - 1);
    if (can_be_samples && axes <= 2 && names_audio(*(first_list - 1))) role.rate = rate_in(around);
    if (role.rate.empty()) return role;
    role.kind = Role::kSamples;
    role.is_field = false;
    if (!around.empty()) role.name = dotted(around);
    return role;
  }

 private:
  std::uint64_t per_row(std::uint64_t total) const {
    return total / std::max<std::uint64_t>(1, outline_.rows);
  }

  ValuePath rate_in(const ValuePath& around) const {
    const auto found = std::ranges::find_if(outline_.leaves, [&](const Leaf& leaf) {
      return leaf.path.size() == around.size() + 1 &&
             std::equal(around.begin(), around.end(), leaf.path.begin()) && dtype_for(leaf.type) &&
             is_among(leaf.path.back(), " fs sample_rate samplerate sampling_rate sr ");
    });
    return found == outline_.leaves.end() ? ValuePath() : found->path;
  }

  std::optional<ColumnRole> role_of_bytes(std::size_t number) {
    const Leaf& leaf = outline_.leaves[number];
    ValuePath named = leaf.path;
    if (named.size() > 1 && named.back() == "bytes") named.pop_back();
    ColumnRole role{Role::kAudioFiles, dotted(named), leaf.path, leaf.type};
    const std::string& feature = features_.types[role.name];
    const bool is_large = per_row(leaf.bytes) > kMostFieldBytes;
    if (std::ranges::count(leaf.path, kItem) > 0) {
      role.kind = Role::kLeftOut;
      return is_large || feature == "Audio" ? std::optional(role) : std::nullopt;
    }
    // A damaged first clip must not turn the others into something else.
    const bool is_called_audio = feature == "Audio" || (feature != "Image" && named.back() == "audio");
    if (is_called_audio && is_large) return role;
    const std::optional<bool> has_audio = feature == "Image" ? false : starts_with_audio(number);
    if (!has_audio) return std::nullopt;
    if (*has_audio || is_called_audio) return role;
    role.kind = Role::kBytes;
    return is_large || named != leaf.path ? std::optional(role) : std::nullopt;
  }

  /// Whether any of the first few values is audio. Empty if there are only nulls, as beside paths.
  std::optional<bool> starts_with_audio(std::size_t leaf) {
    constexpr int kValuesTried = 3;
    int tried = 0;
    bool has_audio = false;
    for (const Slab& slab : file_.slabs(leaf)) {
      scan_blobs(bytes_, slab.plan, [&](const std::optional<Blob>& blob) {
        if (!blob || blob->bytes.empty() || has_audio || tried == kValuesTried) return;
        ++tried;
        has_audio = holds_audio(blob->bytes);
      });
      if (tried > 0) return has_audio;
    }
    return std::nullopt;
  }

  static bool holds_audio(std::string_view value) {
    constexpr std::size_t kShortestFile = 44;
    try {
      return value.size() > kShortestFile && looks_like_audio(in_memory("", std::string(value)));
    } catch (const DataError&) {
      return false;
    }
  }

  ColumnarFile& file_;
  const ColumnarFile::Outline& outline_;
  const ByteSource& bytes_;
  const ClassNames& classes_;
  HubFeatures features_;
};

}  // namespace

Json ColumnRole::stored() const {
  return Json::array({kind, name, leaf, type.kind, type.bytes, type.narrow_bytes, is_field, rate});
}

ColumnRole ColumnRole::from(const Json& stored) {
  return {stored.at(0), stored.at(1), stored.at(2), {stored.at(3), stored.at(4), stored.at(5)},
          stored.at(6), stored.at(7)};
}

std::vector<ColumnRole> choose_roles(ColumnarFile& file, const ByteSource& bytes, const ClassNames& classes) {
  RoleChooser chooser(file, bytes, classes);
  std::vector<ColumnRole> roles;
  for (std::size_t leaf = 0; leaf < file.outline().leaves.size(); ++leaf) {
    if (std::optional<ColumnRole> role = chooser.role_of(leaf)) roles.push_back(std::move(*role));
  }
  return roles;
}

}  // namespace shardwave::columnar
