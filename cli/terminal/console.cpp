#include "shardwave/cli/terminal/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <string>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/threads.h"
#include "shardwave/dataio/remote/long_waits.h"

namespace shardwave::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

bool takes_escapes(int descriptor) {
  return ::isatty(descriptor) != 0 && text_from_environment("TERM") != "dumb";
}

std::string styled(std::string_view line, Style style, int descriptor) {
  constexpr std::array kCodes{0, 1, 32, 33, 31};
  if (style == Style::kPlain || !text_from_environment("NO_COLOR").empty() || !takes_escapes(descriptor))
    return printable(line);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(style)), printable(line));
}

std::string status_of(const Progress& progress, double per_second, bool with_bar) {
  if (progress.total == 0) return fmt::format("{}: {} {}", progress.task, progress.done, progress.unit);
  constexpr std::uint64_t kBarWidth = 20;
  const std::uint64_t done = std::min(progress.done, progress.total);
  const std::string bar =
      with_bar ? fmt::format("[{:<{}}] ", std::string(done * kBarWidth / progress.total, '#'), kBarWidth)
               : "";
  std::string status = fmt::format("{}: {}{}/{} {}", progress.task, bar, done, progress.total, progress.unit);
  if (per_second <= 0) return status;
  const auto left_s = static_cast<std::uint64_t>(static_cast<double>(progress.total - done) / per_second);
  const std::string left = left_s < 3600 ? fmt::format("{}:{:02}", left_s / 60, left_s % 60)
                                         : human_seconds(static_cast<double>(left_s));
  return fmt::format("{}, {:.{}f}/s, {} left", status, per_second,
                     per_second < 1     ? 2
                     : per_second < 100 ? 1
                                        : 0,
                     left);
}

/// Stderr, on which at most one line is redrawn in place.
class Screen {
 public:
  void print(std::string_view line, Style style = Style::kPlain) {
    const std::scoped_lock lock(mutex_);
    draw(styled(line, style, STDERR_FILENO) + "\n");
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    draw("");
  }

  void show(const Progress& progress) {
    const std::scoped_lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    if (progress.task != task_ || progress.done < first_done_) {
      task_ = progress.task;
      started_ = drawn_ = now;
      first_done_ = progress.done;
    }
    if (progress.done == progress.total) {
      task_.clear();
      draw("");
      return;
    }
    if (now - drawn_ < (is_terminal_ ? 100ms : 5000ms)) return;
    drawn_ = now;
    const double per_second = static_cast<double>(progress.done - first_done_) /
                              std::chrono::duration<double>(now - started_).count();
    draw(printable(status_of(progress, per_second, is_terminal_)) + (is_terminal_ ? "" : "\n"));
    has_bar_ = is_terminal_;
  }

 private:
  /// One write, so that the lines of several ranks do not mix.
  void draw(const std::string& text) {
    const std::string whole = (std::exchange(has_bar_, false) ? "\r\x1b[K" : "") + text;
    std::fputs(whole.c_str(), stderr);
  }

  std::mutex mutex_;
  bool is_terminal_ = takes_escapes(STDERR_FILENO);
  bool has_bar_ = false;
  std::string task_;
  std::uint64_t first_done_ = 0;
  Clock::time_point started_;
  Clock::time_point drawn_;
};

Screen& screen() {
  static Screen instance;
  return instance;
}

int fail(std::string_view message, int status) {
  std::fflush(stdout);  // Results come before the message that sums them up.
  screen().print(fmt::format("shardwave: {}", message), Style::kFault);
  return status;
}

}  // namespace

Observer console_observer() {
  return {.progress = [](const Progress& progress) { screen().show(progress); },
          .warn =
              [](std::string_view warning) {
                screen().print(fmt::format("warning: {}", warning), Style::kWarning);
              }};
}

void log_line(std::string_view line) { screen().print(line); }

void print_line(std::string_view line) { print_line(line, Style::kPlain); }

void print_line(std::string_view line, Style style) {
  screen().clear();
  std::puts(styled(line, style, STDOUT_FILENO).c_str());
}

void print_result(bool as_json, const Json& result, const std::function<void()>& print_text) {
  as_json ? print_line(to_text(result)) : print_text();
}

int run_guarded(const std::function<int()>& body) {
  report_long_waits_to([](std::string_view warning) { console_observer().warn(warning); });
  try {
    const int status = body();
    screen().clear();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw_system_error("standard output", "write", errno);
    return status;
  } catch (const UsageError& error) {
    return fail(error.what(), 2);
  } catch (const Error& error) {
    return fail(error.what(), 1);
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(fmt::format("{}: {}; check the path and its permissions", error.path1().string(),
                            error.code().message()),
                1);
  } catch (const std::bad_alloc&) {
    return fail("out of memory; lower the batch size or the number of threads", 1);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::resource_unavailable_try_again)
      return run_guarded([&]() -> int { throw_no_thread(error); });
    return fail(fmt::format("internal error: {}; please report it", error.what()), 1);
  } catch (const std::exception& error) {
    return fail(fmt::format("internal error: {}; please report it", error.what()), 1);
  }
}

}  // namespace shardwave::cli
