#include "shardwave/dataio/index/revisions.h"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/remote/hub_commits.h"
#include "shardwave/dataio/remote/hub_store.h"

namespace shardwave {
namespace {

bool is_on_hub(const std::string& source) { return lower_case(source).starts_with("hf://"); }

std::filesystem::path hub_notes_folder() {
  const std::filesystem::path folder = index_folder();
  return folder.empty() ? folder : folder / "hub";
}

}  // namespace

void refresh_revisions(bool pins) { look_at_hub_anew(hub_notes_folder, pins); }

void warn_if_behind(const std::string& source, const Observer& observer) {
  if (!is_on_hub(source)) return;
  const HubRevision revision = hub_revision_of(source, /*may_be_earlier=*/false);
  if (revision.read == revision.newest) return;
  struct Told {
    std::mutex mutex;
    std::set<std::string> urls;
  };
  auto& told = of_this_process<Told>();
  if (const std::scoped_lock lock(told.mutex); !told.urls.insert(revision.newest).second) return;
  observer.warn(
      fmt::format("{} has changed on the hub, and is read as an earlier job found it: {}; to take the "
                  "change, run `shardwave index` on it, or name it as {}",
                  source, revision.read, revision.newest));
}

void unpin_revision(const std::string& source) {
  if (is_on_hub(source)) HubCommits(parse_url(source), hub_notes_folder()).unpin();
}

std::string url_at_commit(const std::string& source) {
  return is_on_hub(source) ? hub_revision_of(source, /*may_be_earlier=*/true).read : "";
}

}  // namespace shardwave
