#pragma once

#include <Python.h>
#include <unistd.h>

#include <utility>

#include "exit.h"

namespace shardwave::python {

/// Lets other Python threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil() {
    ++threads_at_work;
    thread_ = PyEval_SaveThread();
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    --threads_at_work;
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      // Python is exiting and ends this daemon thread by unwinding it, which would abort the process.
      while (true) ::pause();
    }
  }

 private:
  PyThreadState* thread_ = nullptr;
};

template <class Work>
auto without_gil(Work&& work) {
  const ReleasedGil released;
  return std::forward<Work>(work)();
}

}  // namespace shardwave::python
