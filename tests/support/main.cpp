#include <gmock/gmock.h>

#include <cstdlib>

#include "support/files.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const shardwave::test::TempFolder indexes;
  ::setenv("SHARDWAVE_INDEX_DIR", indexes.path().c_str(), 1);
  return RUN_ALL_TESTS();
}
