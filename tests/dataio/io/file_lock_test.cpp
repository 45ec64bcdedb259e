#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "shardwave/dataio/io/file.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

TEST(FileLock, EndsWithItsFileThoughAForkedChildHasACopyAndNotWithThatCopy) {
  const TempFolder temp;
  const auto open = [&] { return File(temp / "lock", O_RDWR | O_CREAT); };
  std::optional<File> held = open();
  ASSERT_TRUE(held->lock({}));

  const pid_t closing = ::fork();
  if (closing == 0) {
    held.reset();
    ::_exit(0);
  }
  ::waitpid(closing, nullptr, 0);
  EXPECT_FALSE(open().lock({}));

  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe(pipe.data()), 0);
  const pid_t keeping = ::fork();
  if (char byte = 0; keeping == 0) {
    ::close(pipe[1]);
    ::_exit(static_cast<int>(::read(pipe[0], &byte, 1)));
  }
  held.reset();
  EXPECT_TRUE(open().lock({}));
  std::ranges::for_each(pipe, ::close);
  ::waitpid(keeping, nullptr, 0);
}

}  // namespace
}  // namespace shardwave::test
