#include "shardwave/dataio/formats/folder/folder_splits.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/zips/zip_sets.h"

namespace shardwave {
namespace {

enum class SplitRole : std::uint8_t { kTraining, kValidation, kTest, kEvaluation };

/// The word in a name that tells its split.
struct SplitWord {
  std::string word;
  SplitRole role = SplitRole::kTraining;
  bool is_whole_name = false;
};

std::optional<SplitRole> role_of_word(std::string_view word) {
  using enum SplitRole;
  constexpr auto kRoles =
      std::to_array<std::pair<std::string_view, SplitRole>>({{"train", kTraining},
                                                             {"training", kTraining},
                                                             {"trainval", kTraining},
                                                             {"val", kValidation},
                                                             {"valid", kValidation},
                                                             {"validate", kValidation},
                                                             {"validation", kValidation},
                                                             {"dev", kValidation},
                                                             {"devel", kValidation},
                                                             {"development", kValidation},
                                                             {"test", kTest},
                                                             {"testing", kTest},
                                                             {"holdout", kTest},
                                                             {"heldout", kTest},
                                                             {"eval", kEvaluation},
                                                             {"evaluation", kEvaluation}});
  for (const std::string_view suffix : {"set", "data"}) {
    if (word.ends_with(suffix)) word.remove_suffix(suffix.size());
  }
  const auto* found = std::ranges::find_if(kRoles, [&](const auto& known) { return known.first == word; });
  return found == kRoles.end() ? std::nullopt : std::optional(found->second);
}

/// The last one, since "cv-valid-train" is for training.
std::optional<SplitWord> split_word_in(std::string_view name) {
  // A name of three words or more is a title.
  if (std::ranges::count(name, ' ') > 1) return std::nullopt;
  const std::string lower = lower_case(name);
  const auto is_letter = [](unsigned char c) { return (c >= 'a' && c <= 'z') || c >= 0x80; };
  std::optional<SplitWord> last;
  for (auto start = lower.begin(); (start = std::find_if(start, lower.end(), is_letter)) != lower.end();) {
    const auto end = std::find_if_not(start, lower.end(), is_letter);
    const std::string word(start, end);
    if (const std::optional<SplitRole> role = role_of_word(word)) last = {word, *role, word == lower};
    start = end;
  }
  return last;
}

/// As the corpora for separating speech have them. Among other names, these are languages.
bool are_terse_splits(const std::set<std::string_view>& names) {
  return names == std::set<std::string_view>{"tr", "cv", "tt"};
}

/// With its closing slash, or empty.
std::string_view folder_part(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

/// Calls `visit(parent, name)` for each folder on the way to `path`, from the top. train.zip is named train.
template <class Visit>
void for_each_folder(std::string_view path, const Visit& visit) {
  for (std::size_t start = 0, end = 0; (end = path.find('/', start)) != std::string_view::npos;
       start = end + 1) {
    std::string_view name = path.substr(start, end - start);
    if (has_zip_suffix(name)) name.remove_suffix(4);
    visit(path.substr(0, start), name);
  }
}

/// Whether the subfolders of one folder are splits, and not classes, speakers or albums that sound like them.
bool are_splits(const std::vector<std::string_view>& names, bool hold_all_files) {
  if (names.size() == 3 && are_terse_splits({names.begin(), names.end()})) return true;
  std::set<SplitRole> roles;
  std::set<SplitRole> plain_roles;
  std::size_t others = 0;
  for (const std::string_view name : names) {
    const std::optional<SplitWord> found = split_word_in(name);
    if (!found) {
      ++others;
      continue;
    }
    roles.insert(found->role);
    if (found->is_whole_name) plain_roles.insert(found->role);
  }
  if (roles.size() < 2)
    return hold_all_files && others == 0 && names.size() > 1 && !roles.contains(SplitRole::kTraining);
  return 2 * others <= names.size() || (plain_roles.size() > 1 && plain_roles.contains(SplitRole::kTraining));
}

class SplitFolders {
 public:
  explicit SplitFolders(const std::vector<std::string>& files) {
    std::map<std::string_view, std::vector<std::string_view>> subfolders;
    std::string_view previous;
    for (const std::string& file : files) {
      if (folder_part(file) == previous) continue;
      previous = folder_part(file);
      for_each_folder(file, [&](std::string_view parent, std::string_view name) {
        std::vector<std::string_view>& names = subfolders[parent];
        if (names.empty() || names.back() != name) names.push_back(name);
      });
    }
    for (const auto& [parent, names] : subfolders) {
      if (are_splits(names, files.front().starts_with(parent) && files.back().starts_with(parent)))
        add(parent, names);
    }
    // So many are recordings with a folder each, such as test_0001.
    constexpr std::size_t kMostNames = 32;
    if (split_of_name_.size() <= kMostNames) return;
    for (auto& [name, split] : split_of_name_) split = split_word_in(name).value_or(SplitWord{name}).word;
  }

  bool empty() const { return parents_.empty(); }

  std::string split_of(std::string_view folder) const {
    std::string own;
    std::string namesake;
    bool is_beside = false;
    for_each_folder(folder, [&](std::string_view parent, std::string_view name) {
      const bool is_among_splits = parents_.contains(parent);
      is_beside = is_beside || is_among_splits;
      const auto found = split_of_name_.find(lower_case(name));
      std::string& split = is_among_splits ? own : namesake;
      if (found != split_of_name_.end() && split.empty()) split = found->second;
    });
    if (!own.empty()) return own;
    // One language may have only test/ where the others have train/ too.
    if (!namesake.empty()) return namesake;
    // A corpus without splits is all for training, also beside one that has some.
    const bool trains = !is_beside && !parents_.contains(folder) && split_of_name_.contains("train");
    return std::string(trains ? "train" : kUnassignedSplit);
  }

 private:
  void add(std::string_view parent, const std::vector<std::string_view>& names) {
    parents_.insert(parent);
    const bool is_terse = are_terse_splits({names.begin(), names.end()});
    for (const std::string_view name : names) {
      if (is_terse || split_word_in(name)) split_of_name_[lower_case(name)] = valid_utf8(lower_case(name));
    }
  }

  std::set<std::string_view> parents_;
  /// By the folder's name in lower case.
  std::map<std::string, std::string> split_of_name_;
};

}  // namespace

FolderSplits splits_by_folder(const std::vector<std::string>& files) {
  const SplitFolders folders(files);
  if (folders.empty()) return {};
  FolderSplits splits;
  std::vector<std::uint64_t>* positions = nullptr;
  for (std::uint64_t i = 0; i < files.size(); ++i) {
    if (positions == nullptr || folder_part(files[i]) != folder_part(files[i - 1]))
      positions = &splits[folders.split_of(folder_part(files[i]))];
    positions->push_back(i);
  }
  return splits.size() > 1 ? splits : FolderSplits();
}

bool names_a_training_split(std::string_view name) {
  const std::optional<SplitWord> found = split_word_in(name);
  return name == "tr" || (found && found->role == SplitRole::kTraining);
}

bool has_held_out_split(const std::vector<std::string>& names) {
  if (are_terse_splits({names.begin(), names.end()})) return true;
  std::set<SplitRole> roles;
  for (const std::string& name : names) {
    if (const std::optional<SplitWord> found = split_word_in(name)) roles.insert(found->role);
  }
  return roles.size() > 1;
}

FolderSplits splits_by_file_name(const std::vector<std::string>& files) {
  FolderSplits splits;
  for (std::uint64_t i = 0; i < files.size(); ++i) {
    const std::optional<SplitWord> found = split_word_in(std::filesystem::path(files[i]).filename().native());
    if (!found) return {};
    splits[found->word].push_back(i);
  }
  return splits.size() > 1 ? splits : FolderSplits();
}

}  // namespace shardwave
