#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>
#include <utility>

#include "gil.h"
#include "lent_buffers.h"
#include "shardwave/loaders/loader.h"

namespace shardwave::python {

/// A Loader that any Python thread may call, and that is safe across a fork and at exit. Call with the GIL.
class SharedLoader {
 public:
  /// `lent` may be null.
  SharedLoader(Loader loader, std::shared_ptr<LentBuffers> lent);
  SharedLoader(const SharedLoader&) = delete;
  SharedLoader& operator=(const SharedLoader&) = delete;
  ~SharedLoader();

  /// Returns `work(loader)`, run without the GIL. No Python code runs while the lock is held, so a signal
  /// handler may use the loader too.
  template <class Work>
  auto use(Work&& work) {
    require_own_process();
    return without_gil([&] {
      const std::scoped_lock lock(mutex_);
      if (!loader_) throw_closed();
      return std::forward<Work>(work)(*loader_);
    });
  }

  LentBuffers* lent() const { return lent_.get(); }
  void close();

  /// For when Python has finished: stops the threads of the loaders that it never freed.
  static void stop_all();

 private:
  void require_own_process() const;
  [[noreturn]] static void throw_closed();
  void stop();

  pid_t process_ = ::getpid();
  std::mutex mutex_;
  std::unique_ptr<Loader> loader_;
  std::shared_ptr<LentBuffers> lent_;
};

}  // namespace shardwave::python
