#include "shardwave/dataio/formats/parquet/hub_card.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cstdint>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// With a blank line in place of each before it, so that the parser's lines are the file's.
std::string front_matter_of(std::string_view readme) {
  std::string matter;
  bool has_begun = false;
  while (!readme.empty()) {
    const std::string_view line = readme.substr(0, readme.find_first_of("\r\n"));
    readme.remove_prefix(line.size());
    readme.remove_prefix(readme.starts_with("\r\n") ? 2 : std::min<std::size_t>(readme.size(), 1));
    const bool is_rule = trimmed(line) == "---" && (!has_begun || line.starts_with('-'));
    if (has_begun && is_rule) return matter;
    if (!has_begun && !is_rule && !trimmed(line).empty()) break;
    matter.append(has_begun ? line : "") += '\n';
    has_begun = has_begun || is_rule;
  }
  return "";
}

class CardReader {
 public:
  HubCard read(const YAML::Node& matter) && {
    for (const YAML::Node& config : items_of(member(matter, "configs"))) {
      // Older cards have just a list of names here.
      if (config.IsMap()) card_.configs.push_back(config_of(config));
    }
    for (const YAML::Node& info : items_of(member(matter, "dataset_info"))) {
      for (const YAML::Node& feature : items_of(member(info, "features")))
        add_classes(feature, card_.classes[text_of_node(member(info, "config_name"))]);
    }
    return std::move(card_);
  }

 private:
  /// Null if there is none.
  static YAML::Node member(const YAML::Node& map, const char* key) {
    return map.IsMap() && map[key] ? map[key] : YAML::Node();
  }

  /// Aliases let a short card stand for a huge one.
  void spend(const YAML::Node& node, std::uint64_t bytes) {
    constexpr std::uint64_t kMostBytes = 64U << 20U;
    spent_ += 64 + bytes;
    if (spent_ > kMostBytes) throw YAML::Exception(node.Mark(), "it stands for over 64 MiB");
  }

  std::string text_of_node(const YAML::Node& node) {
    spend(node, node.Scalar().size());
    if (!node.IsNull() && !node.IsScalar())
      throw YAML::Exception(node.Mark(), "a name or a path is expected");
    return valid_utf8(node.Scalar());
  }

  /// A single value counts as a list of one.
  std::vector<YAML::Node> items_of(const YAML::Node& node) {
    spend(node, 64 * node.size());
    if (node.IsSequence()) return {node.begin(), node.end()};
    return node.IsNull() ? std::vector<YAML::Node>() : std::vector<YAML::Node>(1, node);
  }

  void add_paths(HubConfig& config, const std::string& split, const YAML::Node& paths) {
    spend(paths, config.splits.size());
    auto own = std::ranges::find(config.splits, split, &HubSplit::name);
    if (own == config.splits.end()) own = config.splits.insert(own, {split});
    for (const YAML::Node& path : items_of(paths)) own->paths.push_back(text_of_node(path));
  }

  HubConfig config_of(const YAML::Node& stated) {
    HubConfig config{.name = text_of_node(member(stated, "config_name")),
                     .is_default = member(stated, "default").as<bool>(false),
                     .folder = text_of_node(member(stated, "data_dir"))};
    if (config.name.empty()) config.name = "default";
    for (const YAML::Node& entry : items_of(member(stated, "data_files"))) {
      if (!entry.IsMap()) {
        add_paths(config, "train", entry);
      } else if (entry["split"]) {
        add_paths(config, text_of_node(entry["split"]), member(entry, "path"));
      } else {
        for (const auto& pair : entry) add_paths(config, text_of_node(pair.first), pair.second);
      }
    }
    return config;
  }

  void add_classes(const YAML::Node& feature, columnar::ClassNames& classes) {
    for (const char* key : {"dtype", "sequence", "list"}) {
      const YAML::Node names = member(member(member(feature, key), "class_label"), "names");
      if (names.size() == 0) continue;
      std::vector<std::string>& own = classes[text_of_node(member(feature, "name"))];
      own.assign(names.size(), "");
      std::size_t position = 0;
      for (const auto& entry : names) {
        const std::size_t number =
            names.IsMap() ? parse_whole<std::size_t>(entry.first.Scalar()).value_or(own.size()) : position++;
        if (number >= own.size()) throw YAML::Exception(names.Mark(), "the classes are not numbered from 0");
        own[number] = text_of_node(names.IsMap() ? entry.second : static_cast<const YAML::Node&>(entry));
      }
    }
  }

  HubCard card_;
  std::uint64_t spent_ = 0;
};

}  // namespace

HubCard read_hub_card(std::string_view readme, const std::string& file) {
  const std::string matter = front_matter_of(readme);
  if (matter.find("configs") == std::string::npos && matter.find("class_label") == std::string::npos)
    return {};
  try {
    return CardReader().read(YAML::Load(matter));
  } catch (const YAML::Exception& fault) {
    Place place{.file = file};
    if (fault.mark.line >= 0) place.line = fault.mark.line + 1;
    throw DataError(place, fmt::format("has front matter that cannot be read: {}", printable(fault.msg)),
                    "fix it, or name the files by a pattern");
  }
}

}  // namespace shardwave
