#include "shardwave/dataio/formats/manifest/row_paths.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdint>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/nested_fields.h"

namespace shardwave {

bool has_root_placeholder(std::string_view path) {
  if (!path.starts_with('$') && !path.starts_with('{')) return false;
  const std::string first = lower_case(path.substr(0, path.find('/')));
  const auto has = [&](std::string_view word) { return first.find(word) != std::string::npos; };
  return first.size() < path.size() && (has("root") || has("folder") || has("_dir") || has("_path"));
}

std::string name_in(const Json& value) {
  if (value.is_object()) {
    // Hugging Face exports have {"path": ...}, and SpeechBrain has {"file": ...}.
    const auto inner = value.contains("path") ? value.find("path") : value.find("file");
    return inner != value.end() && inner->is_string() ? name_in(*inner) : "";
  }
  // pandas writes integers as 7.0 when their column has a gap.
  if (value.is_number_float())
    return std::isfinite(value.get<double>()) ? fmt::format("{}", value.get<double>()) : "";
  if (!value.is_string()) return value.is_number() ? to_text(value) : "";
  const auto& path = value.get_ref<const std::string&>();
  return has_root_placeholder(path) ? path.substr(path.find('/') + 1) : path;
}

ManifestAudio audio_in_fields(const std::shared_ptr<const Metas>& metas,
                              const std::vector<std::string>& fields) {
  const auto path_of = [metas, picker = FieldPicker(*metas, fields)](std::uint64_t row) {
    const Json values = picker.pick(row);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Json& value = values[i].contains("path") ? values[i]["path"] : values[i];
      if (value.is_null()) continue;
      std::string path = value.is_number() ? "" : name_in(value);
      if (value.is_string() || !path.empty()) return path;
      throw DataError(metas->place(row),
                      fmt::format("'{}' is {}, not a path", picker.names()[i], excerpt(to_text(value))),
                      "fix the row, or name another field with " + option("path_field"));
    }
    throw DataError(metas->place(row), fmt::format("has no '{}'", picker.names().front()),
                    "name the audio file, or remove the row");
  };
  return {.key = fmt::format("manifest-3 {} {}", to_text(fields), metas->skipped_rows_key()),
          .path_of = path_of};
}

}  // namespace shardwave
