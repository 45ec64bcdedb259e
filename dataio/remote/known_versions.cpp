#include "shardwave/dataio/remote/known_versions.h"

#include <optional>

#include "shardwave/dataio/remote/requests.h"

namespace shardwave {
namespace {

VersionPtr shared_version(const std::optional<ObjectVersion>& version) {
  return version ? std::make_shared<const ObjectVersion>(*version) : nullptr;
}

VersionPtr listed_version(const Url& url, const std::optional<ListedEntry>& entry) {
  if (!entry || entry->is_folder) return nullptr;
  return shared_version(ObjectVersion{url, stamp_of_object(entry->size, entry->tag), entry->tag});
}

}  // namespace

void KnownVersions::start_opening() {
  const std::scoped_lock lock(mutex_);
  ++opening_;
  folders_ = std::make_shared<BucketFolders>();
  met_origins_.clear();
  doubted_.clear();
}

std::shared_ptr<BucketFolders> KnownVersions::folders(const Url& url) {
  const std::scoped_lock lock(mutex_);
  if (met_origins_.insert(url.origin()).second) Requests::forget_settings(url);
  return folders_;
}

VersionPtr KnownVersions::current(const Url& url) { return look_up(url, false); }

VersionPtr KnownVersions::glance_at(const Url& url) { return look_up(url, true); }

VersionPtr KnownVersions::last_seen(const std::string& text) {
  if (const std::scoped_lock lock(mutex_); known_.contains(text)) return known_.at(text).version;
  return current(parse_url(text));
}

void KnownVersions::doubt(const Url& url) {
  const std::scoped_lock lock(mutex_);
  doubted_.insert(url.text());
}

VersionPtr KnownVersions::look_up(const Url& url, bool is_a_glance) {
  const std::string text = url.text();
  const std::shared_ptr<BucketFolders> listings = folders(url);
  std::unique_lock lock(mutex_);
  if (is_a_glance && doubted_.contains(text)) return ask(url, lock);
  const std::uint64_t opening = opening_;
  const auto earlier = known_.find(text);
  const bool was_known = earlier != known_.end();
  if (was_known && earlier->second.opening == opening) return earlier->second.version;
  lock.unlock();
  if (url.is_s3() && is_a_glance && !listings->find(url).is_known) listings->note_look_up(url);
  const BucketFolders::Finding listed = listings->find(url);
  VersionPtr version = listed.is_known ? listed_version(url, listed.entry) : nullptr;
  // A listing may have millions of objects, and need not be held twice.
  if (listed.is_known && is_a_glance && !was_known) return version;
  lock.lock();
  if (const auto meanwhile = known_.find(text);
      meanwhile != known_.end() && meanwhile->second.opening >= opening)
    return meanwhile->second.version;
  if (!listed.is_known) version = ask(url, lock);
  Known& known = known_[text];
  if (known.opening < opening) known = {opening, std::move(version)};
  return known.version;
}

/// Threads that want the same object share one answer, or one failure.
VersionPtr KnownVersions::ask(const Url& url, std::unique_lock<std::mutex>& lock) {
  const std::pair question(opening_, url.text());
  const auto [entry, is_first] = asked_.try_emplace(question);
  if (is_first)
    entry->second = std::async(std::launch::deferred, [url] { return shared_version(fetch_version(url)); });
  const std::shared_future<VersionPtr> answer = entry->second;
  lock.unlock();
  answer.wait();
  lock.lock();
  if (is_first) asked_.erase(question);
  return answer.get();
}

}  // namespace shardwave
