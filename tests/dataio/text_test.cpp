#include "shardwave/dataio/core/text.h"

#include <gmock/gmock.h>

namespace shardwave::test {
namespace {

TEST(Text, OnlyWhatIsNotUtf8OrCouldSteerATerminalIsEscaped) {
  EXPECT_EQ(valid_utf8("é🎵\x1B\xEF\xBF\xBF"), "é🎵\x1B\xEF\xBF\xBF");
  // Overlong, a surrogate, beyond U+10FFFF, and cut short.
  EXPECT_EQ(valid_utf8("\xC0\x80 \xED\xA0\x80 \xF4\x90\x80\x80 \xE2\x82"),
            R"(\xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82)");
  // NOLINTNEXTLINE(misc-misleading-bidirectional): that is the input.
  EXPECT_EQ(printable("é\x1B\x7F\u009B\u00A0\u202E\u2066"),
            "é\\x1b\\x7f\\xc2\\x9b\u00A0\\xe2\\x80\\xae\\xe2\\x81\\xa6");
}

}  // namespace
}  // namespace shardwave::test
