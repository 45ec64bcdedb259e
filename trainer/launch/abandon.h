#pragma once

#include <exception>
#include <functional>

// For a fault that another thread finds while the main one is held where no exception can reach it.
namespace shardwave {

/// While it lives, abandon_rank() calls `report` with a function that throws the fault. So it should put
/// around that function what the main thread has around its work.
class WhenAbandoned {
 public:
  using Report = std::function<void(const std::function<int()>& fail)>;

  explicit WhenAbandoned(Report report);
  WhenAbandoned(const WhenAbandoned&) = delete;
  WhenAbandoned& operator=(const WhenAbandoned&) = delete;
  ~WhenAbandoned();
};

/// Reports `fault`, innermost first, and ends the process with status 1. Nothing is unwound, as after a kill.
[[noreturn]] void abandon_rank(const std::exception_ptr& fault);

}  // namespace shardwave
