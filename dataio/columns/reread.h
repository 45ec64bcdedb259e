#pragma once

namespace shardwave {

/// For Table::old_rows_flag.
inline constexpr const char* kOldReadingFlag = "--old-reading";

/// A column of which only its files tell whether 0.1.0 read it in the same way.
class MayBeReread {
 public:
  virtual ~MayBeReread() = default;

  /// Whether OpenOptions::old_reading gives other rows.
  virtual bool is_reread() const = 0;
};

}  // namespace shardwave
