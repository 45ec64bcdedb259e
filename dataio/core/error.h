#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/spelling.h"

namespace shardwave {

/// Where in the user's files something is. Lines count from 1, rows from 0.
struct Place {
  std::string file;
  std::optional<std::uint64_t> line;
  std::optional<std::uint64_t> row;
};

/// "train.jsonl:12 (row 10)".
std::string to_string(const Place& place);

/// A fault that the user can cure. what() reads "place: finding; remedy".
class Error : public std::runtime_error {
 public:
  Error(Place place, const std::string& finding, const std::string& remedy);

  const Place& place() const { return place_; }
  const std::string& finding() const { return finding_; }
  const std::string& remedy() const { return remedy_; }
  /// The ids of those that the finding and the remedy name.
  const std::vector<std::string>& options() const { return options_; }

 private:
  Place place_;
  std::vector<std::string> options_;
  std::string finding_;
  std::string remedy_;
};

/// The bytes arrived and are wrong. The only kind of fault that may be skipped.
class DataError : public Error {
 public:
  using Error::Error;
};

/// The bytes could not be read or written.
class IoError : public Error {
 public:
  using Error::Error;
};

/// The kind that a network file system may get over.
class TransientIoError : public IoError {
 public:
  using IoError::IoError;
};

/// A wrong option, flag or config key.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Throws the IoError for a system call on `file` that failed with `code`, an errno value.
[[noreturn]] void throw_system_error(std::string file, std::string_view action, int code);

/// Returns `work()`. A DataError or IoError from it is thrown again with `row` in its place.
template <class Work>
auto naming_row(std::uint64_t row, Work&& work) {
  const auto with_row = [row](const auto& error) {
    Place place = error.place();
    place.row = row;
    return std::decay_t<decltype(error)>(std::move(place), error.finding(), error.remedy());
  };
  try {
    return std::forward<Work>(work)();
  } catch (const DataError& error) {
    throw with_row(error);
  } catch (const IoError& error) {
    throw with_row(error);
  }
}

}  // namespace shardwave
