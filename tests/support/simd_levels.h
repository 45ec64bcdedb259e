#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace shardwave::test {

/// Runs `check` with each instruction set that this CPU has, down to the portable one.
template <class Check>
void at_each_simd_level(const Check& check) {
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } const restore;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
}

}  // namespace shardwave::test
