#include "shardwave/dataio/formats/folder/own_output.h"

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/io/file.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/description.h"

namespace shardwave {

bool is_prepared_folder(const std::filesystem::path& folder) {
  // In the order in which `prepare` makes these true.
  if (stamp_of(folder / kUnfinishedMarkerName)) return true;
  const std::filesystem::path file = folder / kDescriptionName;
  try {
    if (!stamp_of(file) || open_file(file)->read_text(0, 4096).find(kDescriptionFormat) == std::string::npos)
      return false;
    return parse_json(read_text_file(file), file).contains("prepared");
  } catch (const Error&) {
    return false;  // Other tools call their files dataset.json too.
  }
}

std::vector<std::string> staged_names(const std::filesystem::path& folder) {
  const std::filesystem::path list = folder / kStageFolderName / kStageNamesName;
  if (!stamp_of(list)) return {};
  const ByteSourcePtr file = open_file(list);
  const std::string text = file->read_text(0, file->size());
  std::vector<std::string> names{std::string(kStageDoneName)};
  for (std::size_t start = 0, end = 0; (end = text.find('\0', start)) != std::string::npos; start = end + 1)
    names.push_back(text.substr(start, end - start));
  return names;
}

}  // namespace shardwave
