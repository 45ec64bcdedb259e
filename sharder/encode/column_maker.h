#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "shardwave/sharder/add_column.h"
#include "shardwave/sharder/encode/encode_options.h"
#include "shardwave/sharder/python/pretrained.h"

namespace shardwave {

/// What the makers of one `encode` share.
struct EncodeContext {
  const EncodeOptions& options;
  /// The `made_by` of what the output holds already.
  std::vector<std::string> earlier_makers;
  std::vector<Dataset> splits;
  Running running;

  /// For the end of a `made_by`. A model keeps the origin under which the work was begun, since it may have
  /// moved, or have a newer revision with the same weights.
  std::string phrase_for(Maker maker, std::string_view role) const;
  const Dataset& training_set() const;
  /// In the type that is to be stored. Throws DataError if a value is not finite in it.
  Array as_stored(const Array& values, const Dataset& split, std::uint64_t row) const;
};

/// A model, and the kinds of column that it gives.
class ColumnMaker {
 public:
  /// By kind, with an array for each row.
  using Values = std::map<std::string, std::vector<Array>>;

  virtual ~ColumnMaker() = default;

  /// What it gives if the user names no columns.
  virtual std::string usual_kind() const = 0;
  /// The column of the source that it reads.
  virtual std::string input() const = 0;
  /// Without its name.
  virtual NewColumn describe(const std::string& kind) const = 0;
  virtual Values make(const Dataset& split, std::span<const std::uint64_t> rows,
                      const std::vector<std::string>& kinds) const = 0;
  virtual std::optional<SharedFile> shared_file() { return std::nullopt; }
};

// These keep a reference to `context`.
std::unique_ptr<ColumnMaker> codec_maker(std::shared_ptr<const RowCodec> codec, const EncodeContext& context);
std::unique_ptr<ColumnMaker> text_maker(const TextEncoder& encoder, const std::string& kind,
                                        const EncodeContext& context);
/// Of a feature model's frames, of semantic tokens, or of both.
std::unique_ptr<ColumnMaker> semantic_maker(const EncodeContext& context);

std::shared_ptr<const RowCodec> pretrained_row_codec(const ModelName& name);

// The names that the recipe `flow` reads by default.
inline constexpr const char* kTextFeaturesKind = "text_features";
inline constexpr const char* kPooledTextKind = "text_features_c";

}  // namespace shardwave
