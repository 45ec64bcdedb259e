#include "shared_loader.h"

#include <chrono>
#include <set>

#include "shardwave/dataio/core/error.h"

namespace shardwave::python {
namespace {

/// Guarded by the GIL.
std::set<SharedLoader*>& living_loaders() {
  static std::set<SharedLoader*> loaders;
  return loaders;
}

}  // namespace

SharedLoader::SharedLoader(Loader loader, std::shared_ptr<LentBuffers> lent)
    : loader_(std::make_unique<Loader>(std::move(loader))), lent_(std::move(lent)) {
  living_loaders().insert(this);
}

SharedLoader::~SharedLoader() {
  living_loaders().erase(this);
  close();
  // In the child of a fork, its destructor would wait for threads that are not there.
  std::ignore = loader_.release();
}

void SharedLoader::close() {
  if (process_ != ::getpid()) return;
  without_gil([&] { stop(); });
  if (lent_) lent_->clear();
}

void SharedLoader::stop_all() {
  for (SharedLoader* loader : living_loaders()) {
    if (loader->process_ == ::getpid()) loader->stop();
  }
}

void SharedLoader::require_own_process() const {
  if (process_ == ::getpid()) return;
  throw UsageError({}, "this loader was made before the process forked, and its threads stayed behind",
                   "make it in the process that uses it; for a DataLoader, set num_workers=0, since it has "
                   "threads of its own");
}

void SharedLoader::throw_closed() { throw UsageError({}, "this loader is closed", "make a new one"); }

void SharedLoader::stop() {
  const std::scoped_lock lock(mutex_);
  const auto start = std::chrono::steady_clock::now();
  loader_.reset();
  // It may then have given up on a thread.
  if (std::chrono::steady_clock::now() - start > std::chrono::seconds(1)) ++threads_at_work;
}

}  // namespace shardwave::python
