#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/columns/file_table.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/dataset_json/parent.h"
#include "shardwave/dataio/formats/dataset_json/section.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/sharder/stage/copies.h"
#include "shardwave/sharder/stage/metas_copy.h"
#include "shardwave/sharder/stage/staged_files.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

/// Takes the files that a manifest names by an absolute path, or by one that climbs.
constexpr const char* kOutsideFolder = "outside";

bool stays_inside(const stdfs::path& name) {
  return name.is_relative() && !is_url(name.native()) && std::ranges::count(name, "..") == 0;
}

/// A share's rows are numbered anew, so such a pattern would name other files.
bool has_row_numbers(const std::string& pattern) { return pattern.find("{row") != std::string::npos; }

stdfs::path outside_name(const FileTable& files, std::uint64_t row) {
  return kOutsideFolder / stdfs::path(files.cell(row).file).lexically_normal().relative_path();
}

/// Whoever wrote an absolute path may know no folder to start from, and so gets one again.
std::string new_path_of(const FileTable& files, std::uint64_t row, const stdfs::path& folder) {
  return (files.files().file_of(row).path.starts_with('/') ? folder : "") / outside_name(files, row);
}

/// Its functions return false for what cannot be expressed.
class LayoutPlanner {
 public:
  explicit LayoutPlanner(const StageContext& context) : context_(context) {}

  bool add(const SplitShare& share) {
    const FileLayout& layout = share.dataset().layout();
    Json section = Json::object();
    bool has_worked = false;
    if (layout.divides_by_rows) {
      has_worked = add_manifest(share);
    } else if (layout.description) {
      section = *layout.description;
      has_worked = add_described(share, section);
    } else if (share.dataset().traits().is_listing && has_only_audio_files(share.dataset()) &&
               share.dataset().audio().stored_as() == CellEncoding::kAudioFile) {
      has_worked = add_folder(share, section);
    }
    share.describe(section);
    plan_.description["splits"][share.dataset().split()] = std::move(section);
    return has_worked;
  }

  OwnLayout plan() && { return std::move(plan_); }

 private:
  /// The copy makes the column "text" of its usual fields again.
  bool has_only_audio_files(const Dataset& folder) const {
    std::vector<std::string> names = folder.column_names();
    const OpenOptions& options = context_.options.source;
    if (options.fields.text.empty() && !options.files.contains("text")) std::erase(names, "text");
    return names == std::vector<std::string>{"audio"};
  }

  /// `origin` tells whether a name that comes twice means the same bytes.
  bool put(const stdfs::path& path, const std::string& origin, std::optional<Copy> copy) {
    const std::string name = path.lexically_normal();
    if (!copy || is_reserved_name(name)) return false;
    const auto [known, is_new] = origins_.try_emplace(name, checksum(origin));
    if (!is_new) return known->second == checksum(origin);
    copy->name = name;
    plan_.copies.push_back(std::move(*copy));
    return true;
  }

  /// Also makes `named`, a path in a description, the name of the copy.
  bool put_rows(const SplitShare& share, Json& named, const std::string& key, std::optional<Copy> copy) {
    const stdfs::path path = named.get<std::string>();
    named = stays_inside(path) ? path.string() : file_name_of(path);
    return put(named.get<std::string>(), share.dataset().split() + " " + key + " " + path.native(),
               std::move(copy));
  }

  /// `manifest` is null unless its rows may be changed to name other files.
  bool add_row_files(const SplitShare& share, const MetasFile* manifest) {
    for (const std::string& column : share.columns()) {
      const FileTable* files = share.dataset().column(column).files();
      for (std::uint64_t i = 0; files != nullptr && i < share.rows(); ++i) {
        const std::uint64_t row = share.row(i);
        const std::string source = files->cell(row).file;
        stdfs::path name = files->files().file_of(row).path;
        if (!stays_inside(name)) {
          if (manifest == nullptr ||
              !renamed_row(*manifest, row, name, new_path_of(*files, row, context_.folder)))
            return false;
          name = outside_name(*files, row);
          must_rename_ = true;
        }
        const auto write = [&context = context_, files, row](const Append& append) {
          append_cell(context, files->cell(row), append);
        };
        if (!put(name, source, Copy{.bytes = files->cell(row).size, .write = write})) return false;
      }
    }
    return true;
  }

  bool add_manifest(const SplitShare& share) {
    // Such as mixed cuts, whose rows are made of several files.
    for (const std::string& name : share.columns()) {
      const Column& column = share.dataset().column(name);
      if (column.files() == nullptr && column.as_text() == nullptr) return false;
    }
    OpenOptions options = context_.options.source;
    const std::shared_ptr<const MetasFile> manifest = open_metas(context_.source, options);
    const auto counts_rows = [](const auto& column) { return has_row_numbers(column.second); };
    if (std::ranges::any_of(options.files, counts_rows) ||
        !add_row_files(share, options.files.empty() ? manifest.get() : nullptr))
      return false;
    Renaming rename;
    if (must_rename_) {
      rename = [files = share.dataset().audio().files(), folder = context_.folder](std::uint64_t row) {
        const stdfs::path named = files->files().file_of(row).path;
        return stays_inside(named)
                   ? std::nullopt
                   : std::optional(std::pair(named.string(), new_path_of(*files, row, folder)));
      };
    }
    const stdfs::path name = stdfs::path(context_.source).filename();
    options.root = context_.folder;
    plan_.description["parent"] = describe_parent(context_.folder / name, options, context_.folder);
    // A column that is left behind would keep the staged manifest from opening.
    const bool has_all_files = options.files.empty() || context_.options.columns.empty();
    return has_all_files && put(name, "", copy_of_metas(context_, share, context_.source, rename));
  }

  bool add_described(const SplitShare& share, Json& section) {
    const stdfs::path& folder = share.dataset().layout().folder;
    if (!context_.options.source.files.empty()) return false;
    if (const Json metas = section.value("metas", Json()); !metas.is_null()) {
      const bool any_values = Section(section, context_.source).flag("any_values");
      if (!metas.is_string() || columnar::has_columnar_suffix(metas.get<std::string>()) ||
          !put_rows(
              share, section["metas"], "",
              copy_of_metas(context_, share, path_from(folder, metas.get<std::string>()), {}, any_values)))
        return false;
    }
    Json kept = Json::object();
    const Json columns = section.value("columns", Json());
    for (const auto& [name, described] : columns.items()) {
      const bool names_files = described.contains("pattern");
      if (names_files && (has_row_numbers(described["pattern"]) || !context_.options.columns.empty()))
        return false;
      if (!names_files && std::ranges::count(share.columns(), name) == 0) continue;
      Json& column = kept[name] = described;
      if (!names_files && !add_arrays(share, column)) return false;
    }
    section["columns"] = std::move(kept);
    return add_row_files(share, nullptr);
  }

  bool add_arrays(const SplitShare& share, Json& column) {
    const Section given(column, context_.source);
    if (!given.has("path")) return false;
    const std::string path = path_from(share.dataset().layout().folder, given.text("path"));
    const std::string storage = lower_case(given.text("storage"));
    const std::string key = given.text_or_empty("dataset_key");
    if (storage == "memmap")
      return put_rows(share, column["path"], key, copy_of_memmap(context_, share, path));
    if (storage == "npy") return put_rows(share, column["path"], key, copy_of_npy(context_, share, path));
    return storage == "hdf5" &&
           put_rows(share, column["path"], key, copy_of_hdf5(context_, share, path, key));
  }

  bool add_folder(const SplitShare& share, Json& section) {
    const Metas& metas = share.dataset().metas();
    const RowFiles& files = share.dataset().audio().files()->files();
    for (std::uint64_t i = 0; i < share.rows(); ++i) {
      if (metas.row(share.row(i))["path"] != files.file_of(share.row(i)).path) return false;  // Not UTF-8.
    }
    const std::string& split = share.dataset().split();
    const std::string listing = split == "train" ? "files.jsonl" : fmt::format("files-{}.jsonl", split);
    section = {{"metas", listing},
               {"group_field", "path"},
               {"columns", {{"audio", {{"storage", "files"}, {"pattern", "{path}"}}}}}};
    const auto write = [&share, &metas](const Append& append) {
      for (std::uint64_t i = 0; i < share.rows(); ++i)
        append(bytes_of(to_text(metas.row(share.row(i))) + "\n"));
    };
    return add_row_files(share, nullptr) && put(listing, split, Copy{.write = write});
  }

  const StageContext& context_;
  OwnLayout plan_;
  std::unordered_map<std::string, std::uint64_t> origins_;
  bool must_rename_ = false;
};

}  // namespace

std::optional<OwnLayout> plan_own_layout(const StageContext& context) {
  LayoutPlanner planner(context);
  for (const SplitShare& share : context.shares) {
    if (!planner.add(share)) return std::nullopt;
  }
  return std::move(planner).plan();
}

}  // namespace shardwave
