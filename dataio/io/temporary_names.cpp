#include "shardwave/dataio/io/temporary_names.h"

#include <fmt/core.h>

#include <chrono>
#include <mutex>
#include <set>
#include <string>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/io/process_tag.h"

namespace shardwave {
namespace {

constexpr std::string_view kTemporarySuffix = ".partial";

/// Empty unless the name has the form of a temporary one.
std::string_view writer_of(std::string_view name) {
  if (!name.starts_with('.') || !name.ends_with(kTemporarySuffix)) return {};
  name.remove_suffix(kTemporarySuffix.size());
  return name.substr(name.rfind('.') + 1);
}

struct TidiedFolders {
  std::mutex mutex;
  std::set<std::filesystem::path> paths;
};

bool is_first_visit(const std::filesystem::path& folder) {
  auto& tidied = of_this_process<TidiedFolders>();
  const std::scoped_lock lock(tidied.mutex);
  return tidied.paths.insert(folder).second;
}

bool is_abandoned(const std::filesystem::directory_entry& entry) {
  const std::string name = entry.path().filename();
  if (!is_temporary_name(name)) return false;
  if (is_known_to_have_ended(writer_of(name))) return true;
  std::error_code gone;
  const auto written = entry.last_write_time(gone);
  return !gone && written < std::filesystem::file_time_type::clock::now() - std::chrono::hours(24);
}

}  // namespace

std::filesystem::path temporary_path(const std::filesystem::path& path) {
  constexpr std::size_t kLongestName = 200;  // The rest must fit into 255 bytes too.
  require_writable_place(path);
  const std::string name = path.filename();
  return path.parent_path() / fmt::format(".{}.{}{}",
                                          name.size() > kLongestName ? std::to_string(checksum(name)) : name,
                                          process_tag(), kTemporarySuffix);
}

bool is_temporary_name(std::string_view name) { return is_process_tag(writer_of(name)); }

void remove_abandoned_temporaries(const std::filesystem::path& folder) {
  if (!is_first_visit(folder)) return;
  std::error_code unlisted;
  for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, unlisted), end;
       !unlisted && entry != end; entry.increment(unlisted)) {
    if (std::error_code not_ours; is_abandoned(*entry)) std::filesystem::remove(*entry, not_ours);
  }
}

}  // namespace shardwave
