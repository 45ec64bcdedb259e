#pragma once

namespace shardwave {

/// A column of which only its files tell whether 0.1.0 read it in the same way.
class MayBeReread {
 public:
  virtual ~MayBeReread() = default;

  /// Whether OpenOptions::old_reading gives other rows.
  virtual bool is_reread() const = 0;
};

}  // namespace shardwave
