#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/npy.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/dataset.h"
#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/table/description.h"
#include "shardwave/inspect/advice/parts.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// A folder with more files than this has one for each row.
constexpr std::size_t kMostFiles = 64;

bool is_among(const std::string& suffix, std::initializer_list<std::string_view> suffixes) {
  return std::ranges::count(suffixes, suffix) > 0;
}

/// Of the folder and its subfolders, relative to it. None if it holds more than a few, or any audio.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::size_t entries = 0;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const std::string name = entry->path().filename();
    if (++entries > kMostFiles || has_audio_suffix(name) || has_tar_suffix(name)) return {};
    if (is_clutter(name) || entry.depth() > 0) entry.disable_recursion_pending();
    if (!is_clutter(name) && entry->is_regular_file())
      files.push_back(entry->path().lexically_relative(folder));
  }
  std::ranges::sort(files);
  return files;
}

bool has_hdf5_suffix(const fs::path& file) {
  return is_among(lower_case(file.extension().native()), {".h5", ".hdf5", ".hdf"});
}

bool has_memmap_suffix(const fs::path& file) {
  return is_among(lower_case(file.extension().native()),
                  {".bin", ".dat", ".data", ".raw", ".memmap", ".mmap", ".mm", ".npy", ".f16", ".f32", ".vae",
                   ".semantic", ".codec"});
}

/// False for files that a folder opens as they are, unless they are damaged, which the error then tells.
bool needs_placing(const fs::path& file) {
  if (has_hdf5_suffix(file)) return !file.filename().native().starts_with("waveforms");
  if (file.extension() != ".npy") return has_memmap_suffix(file);
  // numpy.memmap writes no header, whatever the name.
  const std::string head = open_file(file)->read_text(0, 1024);
  return head.size() == 1024 && !is_array_file(head);
}

bool is_config(const fs::path& file) {
  try {
    const std::string head = open_file(file)->read_text(0, 1U << 16U);
    return (head.find("_memmap") != std::string::npos ||
            head.find(kDescriptionFormat) != std::string::npos) &&
           !splits_of(file).empty();
  } catch (const Error&) {
    return false;
  }
}

class FolderAdviser {
 public:
  explicit FolderAdviser(fs::path folder) : folder_(std::move(folder)) {}

  Advice advise() && {
    std::vector<fs::path> arrays;
    std::vector<std::vector<std::string>> configs;
    const std::vector<fs::path> files = files_in(folder_);
    if (std::ranges::none_of(files, [&](const fs::path& file) { return needs_placing(folder_ / file); }))
      return {};
    for (const fs::path& file : files) {
      const std::string suffix =
          lower_case((file.extension() == ".gz" ? file.stem() : file).extension().native());
      if (suffix == ".json" && is_config(folder_ / file)) {
        advice_.found.push_back({file, "a description of the dataset"});
        configs.push_back({folder_ / file});
      } else if (is_among(suffix, {".jsonl", ".json", ".csv", ".tsv"})) {
        add_metas(file);
      } else if (has_hdf5_suffix(file)) {
        advice_.found.push_back({file, "HDF5, " + human_bytes(fs::file_size(folder_ / file))});
        advice_.ways.push_back({folder_ / file});
      } else if (has_memmap_suffix(file)) {
        arrays.push_back(file);
      }
    }
    for (const fs::path& file : arrays) add_array(file);
    if (!configs.empty()) return {.found = advice_.found, .ways = configs};
    if (splits_.empty()) return std::move(advice_);
    return {.found = advice_.found,
            .description = description_of(splits_),
            .description_file = folder_ / kDescriptionName,
            .caveat =
                std::string(R"(A memmap has no header, so each "dtype" and "shape" is a guess: check them)") +
                (lacks_rows_ ? ", above all where no manifest tells the number of rows" : "") +
                R"(. Add a "rate" in frames per second.)"};
  }

 private:
  struct Table {
    fs::path file;
    std::uint64_t rows = 0;
  };

  void add_metas(const fs::path& file) {
    try {
      const std::uint64_t rows = open_metas(folder_ / file, {})->rows();
      // A lone object is some tool's settings.
      if (rows == 0 || (rows == 1 && file.extension() == ".json")) return;
      advice_.found.push_back({file, "a table of " + counted(rows, "row")});
      advice_.ways.push_back({folder_ / file});
      metas_.try_emplace(NameParts(file.native()).split, Table{file, rows});
    } catch (const DataError& fault) {
      advice_.found.push_back({file, "no table: " + fault.finding()});
    }
  }

  void add_array(const fs::path& file) {
    const ByteSourcePtr bytes = open_file(folder_ / file);
    if (bytes->size() == 0) return;
    const bool names_column = is_among(file.extension(), {".vae", ".semantic", ".codec"});
    NameParts name((names_column ? file : file.parent_path() / file.stem()).native());
    if (name.rest.empty()) name.rest = "array";
    const auto metas = metas_.find(name.split);
    const std::uint64_t rows = metas == metas_.end() ? 0 : metas->second.rows;
    Json column{{"storage", "npy"}, {"path", file.native()}};
    std::string what = human_bytes(bytes->size());
    if (is_npy(bytes->read_text(0, 16))) {
      what += ", a .npy file";
    } else {
      const DType dtype = guess_dtype(*bytes);
      const std::uint64_t values = bytes->size() / size_of(dtype);
      const bool fits = rows > 0 && bytes->size() % (rows * size_of(dtype)) == 0;
      lacks_rows_ = lacks_rows_ || !fits;
      column["storage"] = "memmap";
      column["dtype"] = name_of(dtype);
      column["shape"] =
          guess_shape(*bytes, dtype, static_cast<std::int64_t>(fits ? values / rows : 0), name.rest);
      what += fmt::format(" without a header, probably {}", name_of(dtype));
      if (rows > 0)
        what += fits ? fmt::format(", {} values a row", values / rows)
                     : fmt::format(", which does not divide into {} rows", rows);
    }
    advice_.found.push_back({file, what});
    if (rows > 0) splits_[name.split]["metas"] = metas->second.file.native();
    Json& columns = splits_[name.split]["columns"];
    columns[columns.contains(name.rest) ? file.native() : name.rest] = column;
  }

  fs::path folder_;
  Advice advice_;
  std::map<std::string, Table> metas_;
  Json splits_ = Json::object();
  bool lacks_rows_ = false;
};

}  // namespace

Advice advise_on_folder(const fs::path& folder) {
  for (const std::string_view name : {kDescriptionName, kUnfinishedMarkerName, kStageFolderName}) {
    if (stamp_of(folder / name)) return {};
  }
  return FolderAdviser(folder).advise();
}

}  // namespace shardwave
