#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/dataset_json/forms.h"
#include "shardwave/dataio/formats/dataset_json/section.h"
#include "shardwave/dataio/formats/dataset_json/split_builder.h"
#include "shardwave/dataio/formats/memmap/memmap_column.h"
#include "shardwave/dataio/metas/open_metas.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSplits{"train", "val", "test"};

/// The lengths are those that the trainer assumes where its config gives none.
struct MemmapKind {
  const char* name;
  std::int64_t tokens;
  const char* width_key;
  std::int64_t width;

  std::string file_key(const std::string& split) const {
    return fmt::format("{}_{}_memmap_filename", split, name);
  }
  std::string tokens_key() const { return fmt::format("{}_n_tokens_memmap", name); }
};

constexpr MemmapKind kVae{"vae", 3000, "vae_dim", 128};
constexpr MemmapKind kSemantic{"semantic", 750, "semantic_n_codebooks", 1};
constexpr MemmapKind kCodec{"codec", 750, "codec_n_codebooks", 12};
constexpr std::array kKinds{&kVae, &kSemantic, &kCodec};

std::string metas_key(const std::string& split) { return split + "_metas_filename"; }

std::vector<std::string> file_keys(const std::string& split) {
  return {kVae.file_key(split), kSemantic.file_key(split), kCodec.file_key(split), metas_key(split)};
}

/// Whether the two differ only in a stretch of two letters at most.
bool is_slip(std::string_view one, std::string_view other) {
  while (!one.empty() && !other.empty() && one.front() == other.front()) {
    one.remove_prefix(1);
    other.remove_prefix(1);
  }
  while (!one.empty() && !other.empty() && one.back() == other.back()) {
    one.remove_suffix(1);
    other.remove_suffix(1);
  }
  return one.size() <= 2 && other.size() <= 2;
}

/// The trainer has keys of its own in this file, so only those that look like ours are refused.
void refuse_misspelt_keys(const Section& config) {
  std::vector<std::string> known{"dataset_dir", "vae_use_float16"};
  for (const char* split : kSplits) std::ranges::move(file_keys(split), std::back_inserter(known));
  for (const MemmapKind* kind : kKinds) known.insert(known.end(), {kind->tokens_key(), kind->width_key});
  for (const std::string& key : config.keys()) {
    const std::string plain = lower_case(key);
    const bool looks_like_ours =
        (plain.find("_memmap") != std::string::npos && plain.find("_file") != std::string::npos) ||
        plain.find("_metas_file") != std::string::npos ||
        std::ranges::any_of(known, [&](const std::string& name) { return is_slip(plain, name); });
    if (looks_like_ours && std::ranges::find(known, key) == known.end())
      config.refuse(key, "is not a known key", suggest(excerpt(key), known));
  }
}

fs::path data_folder(const Section& config, const OpenOptions& options) {
  if (!options.root.empty()) return options.root;
  fs::path named = config.text_or_empty("dataset_dir");
  if (store_of(config.file().native()).is_remote() && named.is_absolute()) {
    options.observer.warn(
        fmt::format("{}: 'dataset_dir' names a local folder, so the files are taken from beside it",
                    config.file().native()));
    named.clear();
  }
  fs::path beside = path_from(config.file().parent_path(), named);
  if (named.empty() || store_of(beside.native()).is_remote() || stamp_of(beside)) return beside;
  // The trainer itself starts from its working directory.
  if (stamp_of(named)) return named;
  config.refuse("dataset_dir", fmt::format("names {}, which does not exist", beside.native()),
                "fix it, or name the folder by " + option("root"));
}

MemmapLayout layout_of_kind(const MemmapKind& kind, const Section& config, const Observer& observer) {
  const auto assume = [&](const std::string& key, const std::string& value) {
    observer.warn(
        fmt::format("{}: has no '{}', so it is taken to be {}", config.file().native(), key, value));
  };
  const auto length = [&](const std::string& key, std::int64_t usual) {
    if (config.has(key)) return config.integer(key, 1);
    assume(key, std::to_string(usual));
    return usual;
  };
  MemmapLayout layout{.dtype = DType::kUInt16,
                      .shape = {length(kind.tokens_key(), kind.tokens), length(kind.width_key, kind.width)}};
  if (&kind == &kSemantic && layout.shape[1] == 1) layout.shape.pop_back();
  if (&kind == &kVae) {
    if (!config.has("vae_use_float16")) assume("vae_use_float16", "false");
    layout.dtype = config.flag("vae_use_float16") ? DType::kFloat16 : DType::kFloat32;
  }
  return layout;
}

Table open_split(const Section& config, const OpenOptions& options) {
  const fs::path folder = data_folder(config, options);
  const auto path_in = [&](const std::string& key) -> std::string {
    if (config.text_or_empty(key).empty()) return "";
    const fs::path path = path_from(folder, config.text(key));
    if (!stamp_of(path))
      config.refuse(key, fmt::format("names {}, which does not exist", path.native()),
                    "fix it or 'dataset_dir', or name the folder by " + option("root"));
    return path;
  };
  SplitBuilder builder(config.file(), options);
  Json description = Json::object();
  for (const MemmapKind* kind : kKinds) {
    const std::string path = path_in(kind->file_key(options.split));
    if (path.empty()) continue;
    const MemmapLayout layout = layout_of_kind(*kind, config, options.observer);
    const CountedColumn memmap = open_memmap_column(path, layout);
    description["columns"][kind->name] = {{"storage", "memmap"},
                                          {"path", config.text(kind->file_key(options.split))},
                                          {"dtype", name_of(layout.dtype)},
                                          {"shape", layout.shape}};
    builder.count({path, memmap.rows});
    builder.add(lazily(kind->name, memmap.column));
  }
  if (const std::string path = path_in(metas_key(options.split)); !path.empty()) {
    const std::shared_ptr<const MetasFile> metas = open_metas(path, options, nullptr, Lines::kAnyValues);
    // The trainer takes line i for row i, whatever it holds.
    if (metas->dialect().format == "json")
      throw DataError({.file = path}, "does not hold one JSON value on each line", "write it so");
    builder.set_metas(metas, path);
    description["metas"] = config.text(metas_key(options.split));
    if (metas->dialect().format == "jsonl" &&
        std::ranges::count(metas->fields(), kValueField, &FieldSummary::name) > 0)
      description["any_values"] = true;
  }
  builder.add_text("");
  Table table = std::move(builder).finish("memmaps", "");
  table.layout = {.description = std::make_shared<const Json>(std::move(description)),
                  .folder = absolute_path(folder / ".")};
  return table;
}

}  // namespace

bool is_trainer_json(const Json& document) {
  if (!document.is_object()) return false;
  const auto has = [&](const std::string& key) { return document.contains(key); };
  return std::ranges::any_of(kSplits,
                             [&](const char* split) { return std::ranges::any_of(file_keys(split), has); }) ||
         std::ranges::any_of(kKinds, [&](const MemmapKind* kind) { return has(kind->tokens_key()); });
}

Source trainer_json_source(const Json& document, const fs::path& file, const OpenOptions& options) {
  const Section config(document, file);
  refuse_misspelt_keys(config);
  Source source{.splits = {}, .declines = with_field_options({}), .open_split = [document, file, options] {
                  return open_split(Section(document, file), options);
                }};
  const auto names_file = [&](const std::string& key) { return !config.text_or_empty(key).empty(); };
  for (const char* split : kSplits) {
    if (std::ranges::any_of(file_keys(split), names_file)) source.splits.emplace_back(split);
  }
  if (source.splits.empty())
    throw DataError({.file = file}, "names no files", "add a key such as train_vae_memmap_filename");
  return source;
}

}  // namespace shardwave
