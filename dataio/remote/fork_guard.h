#pragma once

namespace shardwave {

/// fork() waits while one of these lives, for a few seconds at most. The child then inherits none of the
/// locks inside libcurl and its TLS library. Not to be nested, nor held while waiting for the network.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

  /// Waits as fork() does, and no guard can be made until a fork ends. At exit that is for good.
  static void hold_all_off();
};

}  // namespace shardwave
