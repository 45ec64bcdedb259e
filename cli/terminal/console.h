#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/progress.h"

namespace shardwave::cli {

/// Prints progress and warnings on stderr: a bar on a terminal, a line every few seconds in a log.
Observer console_observer();

/// One line on stderr, made safe for a terminal, that does not collide with the progress bar.
void log_line(std::string_view line);

/// The same on stdout, for results.
void print_line(std::string_view line);

enum class Style : std::uint8_t { kPlain, kHeading, kGood, kWarning, kFault };

/// In colour on a terminal, unless NO_COLOR is set.
void print_line(std::string_view line, Style style);

/// `result` as one line of JSON if `as_json`, and otherwise what `print_text` prints.
void print_result(bool as_json, const Json& result, const std::function<void()>& print_text);

/// Runs a program's body and turns an exception into one message and an exit status: 1 for bad data or failed
/// I/O, 2 for bad usage.
int run_guarded(const std::function<int()>& body);

}  // namespace shardwave::cli
