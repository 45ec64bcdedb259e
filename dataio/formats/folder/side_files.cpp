#include "shardwave/dataio/formats/folder/side_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/sort_stably.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/folder/folder_splits.h"
#include "shardwave/dataio/formats/folder/speaker_tables.h"
#include "shardwave/dataio/formats/kaldi/kaldi_source.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

constexpr std::size_t kNoLevel = std::string_view::npos;

std::string suffix_in(std::string_view path) { return lower_case(path.substr(path_stem(path).size())); }

std::optional<SideTable> table_named(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower.ends_with(".trans.txt") || lower == "transcripts.txt") return SideTable::kTranscripts;
  if (lower.ends_with(".trans.tsv")) return SideTable::kTwoTranscripts;
  if (lower == "metadata.csv" || lower == "metadata.jsonl" || lower == "metadata.parquet")
    return SideTable::kMetadata;
  return is_speaker_table(lower) ? std::optional(SideTable::kSpeakers) : std::nullopt;
}

/// Like txt/ or transcripts/, as opposed to the folder of another speaker or class.
bool names_a_tree_of_labels(std::string_view folder) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"txt", "text", "transcri", "label", "caption", "json", "metadata", "annotation", "lyric", "prompt"});
  const std::string lower = lower_case(folder);
  return lower == "meta" || lower == "trans" || std::ranges::any_of(kWords, [&](std::string_view word) {
           return lower.find(word) != std::string::npos;
         });
}

/// The folder so many levels down on the way to `path`. Empty if there is none.
std::string_view folder_at(std::string_view path, std::size_t level) {
  for (std::size_t start = 0, end = 0; (end = path.find('/', start)) != std::string_view::npos;
       start = end + 1) {
    if (level-- == 0) return path.substr(start, end - start);
  }
  return {};
}

std::string without_level(std::string_view path, std::size_t level) {
  std::string rest(path);
  if (const std::string_view folder = folder_at(path, level); !folder.empty())
    rest.erase(static_cast<std::size_t>(folder.data() - path.data()), folder.size() + 1);
  return rest;
}

/// Finds the rows that a side file is named after.
class Namesakes {
 public:
  explicit Namesakes(RelativePaths rows) : rows_(rows) {}

  std::vector<std::uint64_t> beside(std::string_view stem) { return find(stem, kNoLevel); }

  /// Those whose paths differ in the folder that names the tree, or lack it.
  std::vector<std::uint64_t> in_parallel(std::string_view stem) {
    for (std::size_t level = 0; !folder_at(stem, level).empty(); ++level) {
      const std::string tree(folder_at(stem, level));
      if (!names_a_tree_of_labels(tree)) continue;
      std::vector<std::uint64_t> rows = find(without_level(stem, level), level);
      // train_txt/ says nothing of test_wav/.
      std::erase_if(rows, [&](std::uint64_t row) {
        return has_held_out_split({tree, std::string(folder_at(rows_[row], level))});
      });
      if (rows.empty()) rows = beside(without_level(stem, level));
      if (!rows.empty()) return rows;
    }
    return {};
  }

 private:
  using Keys = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

  Keys keys_without(std::size_t level) const {
    Keys keys;
    for (std::uint64_t row = 0; row < rows_.size(); ++row) {
      if (level != kNoLevel && folder_at(rows_[row], level).empty()) continue;
      const std::string path = without_level(rows_[row], level);
      const std::string_view stem = path_stem(path);
      keys.emplace_back(checksum(path), row);
      if (stem != path) keys.emplace_back(checksum(stem), row);
      // VCTK has one text for the files of both microphones.
      if (stem.ends_with("_mic1") || stem.ends_with("_mic2"))
        keys.emplace_back(checksum(stem.substr(0, stem.rfind('_'))), row);
    }
    std::ranges::sort(keys);
    return keys;
  }

  std::vector<std::uint64_t> find(std::string_view stem, std::size_t level) {
    if (!by_level_.contains(level)) by_level_[level] = keys_without(level);
    std::vector<std::uint64_t> rows;
    for (const auto& [key, row] :
         std::ranges::equal_range(by_level_[level], checksum(stem), {}, &Keys::value_type::first))
      rows.push_back(row);
    return rows;
  }

  RelativePaths rows_;
  std::map<std::size_t, Keys> by_level_;
};

/// For the NAME in a.NAME.txt. LibriTTS has these two.
std::string field_of_infix(const std::string& infix) {
  if (infix == "normalized") return "text";
  return infix == "original" ? "original_text" : valid_utf8(infix);
}

struct SidecarClaim {
  SideFiles::Sidecar sidecar;
  /// Of several for one field of a row, the lowest counts.
  int distance = 0;
};

void claim_rows(std::uint64_t side, std::string_view path, Namesakes& namesakes,
                std::vector<SidecarClaim>& claims) {
  const std::string suffix = suffix_in(path);
  if (suffix != ".txt" && suffix != ".json") return;
  const auto claim = [&](const std::vector<std::uint64_t>& rows, const std::string& field, int distance) {
    for (const std::uint64_t row : rows) claims.push_back({{side, row, field}, distance});
    return !rows.empty();
  };
  const std::string_view stem = path_stem(path);
  const std::string field = suffix == ".txt" ? "text" : "";
  if (claim(namesakes.beside(stem), field, 0) || claim(namesakes.in_parallel(stem), field, 2)) return;
  const std::string infix = suffix_in(stem);
  if (suffix != ".txt" || infix.size() < 2 || has_audio_suffix(stem) ||
      infix.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", 1) != std::string::npos)
    return;
  const std::string named = field_of_infix(infix.substr(1));
  if (!claim(namesakes.beside(path_stem(stem)), named, 1))
    claim(namesakes.in_parallel(path_stem(stem)), named, 3);
}

/// Where two files have the same right to a field, neither is read, and both are reported.
std::vector<SideFiles::Sidecar> settled(std::vector<SidecarClaim> claims) {
  const auto place_of = [](const SidecarClaim& claim) {
    return std::tie(claim.sidecar.row, claim.sidecar.field);
  };
  const auto rank_of = [](const SidecarClaim& claim) {
    return std::tie(claim.sidecar.row, claim.sidecar.field, claim.distance);
  };
  std::ranges::sort(claims, {}, rank_of);
  std::vector<SideFiles::Sidecar> sidecars;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const bool is_best = i == 0 || place_of(claims[i - 1]) != place_of(claims[i]);
    const bool has_rival = i + 1 < claims.size() && rank_of(claims[i + 1]) == rank_of(claims[i]);
    if (is_best && !has_rival) sidecars.push_back(claims[i].sidecar);
  }
  sort_stably(sidecars, &SideFiles::Sidecar::side);
  return sidecars;
}

void add_kaldi_tables(RelativePaths sides, SideFiles& found) {
  for (const KaldiFolder& folder : kaldi_folders_among(sides)) {
    // Segments are other rows than the files.
    if (std::ranges::count(folder.names, kKaldiSegments) > 0) continue;
    for (const std::string& name : folder.names) {
      const std::string path = folder.prefix + name;
      const auto side =
          static_cast<std::uint64_t>(std::ranges::lower_bound(sides, std::string_view(path)) - sides.begin());
      found.is_read[side] = true;
      if (name == kWavScp) found.tables.push_back({SideTable::kKaldi, side});
    }
  }
}

std::vector<SideFiles::Sidecar> sidecars_of_folders(RelativePaths rows, RelativePaths sides) {
  std::unordered_map<std::string_view, std::uint64_t> row_of;
  for (std::uint64_t row = 0; row < rows.size(); ++row) row_of[rows[row] == "." ? "" : rows[row]] = row;
  std::vector<SideFiles::Sidecar> sidecars;
  for (std::uint64_t side = 0; side < sides.size(); ++side) {
    const std::string_view folder = folder_of(sides[side]);
    const auto row = row_of.find(folder.substr(0, folder.size() - 1));
    if (row == row_of.end()) continue;
    const std::string suffix = suffix_in(sides[side]);
    if (suffix == ".txt")
      sidecars.push_back({side, row->second, valid_utf8(path_stem(name_in(sides[side])))});
    if (suffix == ".json" || suffix == ".yaml" || suffix == ".yml")
      sidecars.push_back({side, row->second, ""});
  }
  return sidecars;
}

}  // namespace

std::string_view path_stem(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  return dot == std::string_view::npos || path[dot] == '/' ? path : path.substr(0, dot);
}

bool may_hold_labels(std::string_view name) {
  constexpr std::string_view kSuffixes =
      " .csv .ctm .eaf .jams .json .jsonl .lab .lrc .mid .midi .parquet .phn .rttm .scp .srt .stm .textgrid"
      " .trn .tsv .txt .vtt .wrd .xlsx .xml .yaml .yml ";
  constexpr auto kNotices = std::to_array<std::string_view>(
      {"readme", "license", "licence", "copying", "attribution", "citation", "changelog", "md5sums"});
  if (is_kaldi_table(name) || is_unread_kaldi_table(name)) return true;
  const std::string lower = lower_case(name);
  if (std::ranges::count(kNotices, path_stem(lower)) > 0) return false;
  const std::string suffix = suffix_in(lower.ends_with(".gz") ? path_stem(lower) : lower);
  return suffix.find(' ') == std::string::npos &&
         kSuffixes.find(fmt::format(" {} ", suffix)) != std::string_view::npos;
}

SideFiles match_side_files(RelativePaths rows, RelativePaths sides, bool rows_are_folders) {
  SideFiles found{.is_read = std::vector<bool>(sides.size())};
  if (rows_are_folders) {
    found.sidecars = sidecars_of_folders(rows, sides);
  } else {
    add_kaldi_tables(sides, found);
    Namesakes namesakes(rows);
    std::vector<SidecarClaim> claims;
    for (std::uint64_t side = 0; side < sides.size(); ++side) {
      if (const std::optional<SideTable> kind = table_named(name_in(sides[side]))) {
        found.tables.push_back({*kind, side});
        found.is_read[side] = true;
      } else {
        claim_rows(side, sides[side], namesakes, claims);
      }
    }
    sort_stably(found.tables, &SideFiles::Table::kind);
    found.sidecars = settled(std::move(claims));
  }
  for (const SideFiles::Sidecar& sidecar : found.sidecars) found.is_read[sidecar.side] = true;
  return found;
}

}  // namespace shardwave
