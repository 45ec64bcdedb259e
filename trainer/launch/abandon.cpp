#include "shardwave/trainer/launch/abandon.h"

#include <cstdlib>
#include <mutex>
#include <vector>

namespace shardwave {
namespace {

struct Reports {
  std::mutex mutex;
  std::vector<WhenAbandoned::Report> innermost_last;
};

Reports& reports() {
  static Reports all;
  return all;
}

}  // namespace

WhenAbandoned::WhenAbandoned(Report report) {
  const std::scoped_lock lock(reports().mutex);
  reports().innermost_last.push_back(std::move(report));
}

WhenAbandoned::~WhenAbandoned() {
  const std::scoped_lock lock(reports().mutex);
  reports().innermost_last.pop_back();
}

void abandon_rank(const std::exception_ptr& fault) {
  const std::scoped_lock lock(reports().mutex);
  for (auto& waiting = reports().innermost_last; !waiting.empty(); waiting.pop_back()) {
    try {
      waiting.back()([&]() -> int { std::rethrow_exception(fault); });
    } catch (const std::exception&) {
      continue;  // It is passed on to the next.
    }
  }
  std::_Exit(1);
}

}  // namespace shardwave
