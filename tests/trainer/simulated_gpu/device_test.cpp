#include "shardwave/trainer/device/device.h"

#include <c10/core/StreamGuard.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "on_gpu.h"
#include "shardwave/trainer/nn/arrays.h"
#include "shardwave/trainer/nn/noise.h"

namespace shardwave {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class SimulatedGpu : public Device {
 protected:
  static c10::Stream other_stream() {
    return c10::impl::VirtualGuardImpl(at::kCUDA).getStreamFromGlobalPool(model_device());
  }
};

template <class Work>
int waits_in(const Work& work) {
  struct Counter final : c10::WarningHandler {
    int count = 0;
    void process(const c10::Warning& warning) override {
      if (warning.msg().find("synchronizing") != std::string::npos) ++count;
    }
  } counter;
  const c10::WarningUtils::WarningHandlerGuard counting(&counter);
  work();
  return counter.count;
}

TEST_F(Device, ConvolutionsKeepAllBitsOfFloat32) {
  // Only a real GPU would round, so the switch is checked too.
  EXPECT_FALSE(at::globalContext().allowTF32CuDNN());
  const Noise noise(RandomKey(5), 0);
  const at::Tensor x = noise.normal("x", at::empty({2, 64, 256}));
  const at::Tensor weight = noise.normal("weight", at::empty({64, 64, 3}));
  const at::Tensor on_gpu = at::conv1d(to_device(x), to_device(weight));
  EXPECT_TRUE(on_gpu.cpu().allclose(at::conv1d(x, weight), 0, 1e-3));
}

TEST_F(Device, AnUploadAndAReadbackDoNotMakeTheHostWaitForLaterWork) {
  const at::Tensor host = at::arange(1000, at::kFloat);
  const auto round_trip = [&] {
    const at::Tensor gpu = to_device(host);
    host.zero_();
    const Readback readback(gpu * 2);
    gpu.copy_(to_device(host));
    EXPECT_TRUE(readback.values().equal(2 * at::arange(1000, at::kFloat)));
  };
  EXPECT_EQ(waits_in(round_trip), 0);
}

TEST_F(Device, AnArrayIsUploadedOnceForEachStep) {
  Batch batch{.step = 1, .arrays = {{"a", array_of(at::ones({4}))}, {"b", array_of(at::zeros({4}))}}};
  const at::Tensor first = input(batch, "a");
  EXPECT_TRUE(first.is_cuda());
  EXPECT_TRUE(input(batch, "b").cpu().equal(at::zeros({4})));
  EXPECT_TRUE(input(batch, "a").is_same(first));
  batch.step = 2;
  EXPECT_FALSE(input(batch, "a").is_same(first));
}

TEST_F(Device, WaitsAreNoticed) {
  const at::Tensor gpu = to_device(at::ones({4}));
  EXPECT_GT(waits_in([&] { gpu.sum().item<float>(); }), 0);
  EXPECT_GT(waits_in([&] { gpu.nonzero(); }), 0);
  EXPECT_GT(waits_in([&] { gpu.cpu(); }), 0);
  EXPECT_GT(waits_in([&] { at::ones({4}).to(gpu.device()); }), 0);
}

TEST_F(Device, TensorsOfTheHostDoNotMixWithIts) {
  const at::Tensor gpu = to_device(at::ones({4}));
  EXPECT_THAT([&] { gpu.add(at::ones({4})); }, ThrowsMessage<c10::Error>(HasSubstr("same device")));
  EXPECT_EQ(gpu.add(at::ones({})).sum().item<float>(), 8);
}

TEST_F(SimulatedGpu, NoticesAWaitForTheNewestWork) {
  EXPECT_EQ(waits_in([] { Readback(to_device(at::ones({4}))).values(); }), 1);
}

TEST_F(SimulatedGpu, RefusesAnUploadThatWasNotWaitedFor) {
  at::Tensor uploaded;
  {
    const c10::StreamGuard beside(other_stream());
    uploaded = at::ones({4}).pin_memory().to(at::device(model_device()), /*non_blocking=*/true);
  }
  EXPECT_THAT([&] { uploaded.sum(); }, ThrowsMessage<c10::Error>(HasSubstr("has not waited")));
  wait_for_device();
}

TEST_F(SimulatedGpu, RefusesTheEarlyReuseOfAPinnedBuffer) {
  const at::Tensor pinned = at::ones({4}).pin_memory();
  pinned.to(at::device(model_device()), /*non_blocking=*/true);
  pinned.zero_();
  EXPECT_THAT(wait_for_device, ThrowsMessage<c10::Error>(HasSubstr("pinned buffer was changed")));
}

TEST_F(SimulatedGpu, DeliversADownloadOnlyAfterAWait) {
  const at::Tensor host = to_device(at::ones({4})).to(at::device(at::kCPU), /*non_blocking=*/true);
  EXPECT_TRUE(host.isnan().all().item<bool>());
  wait_for_device();
  EXPECT_TRUE(host.equal(at::ones({4})));
}

TEST_F(SimulatedGpu, RefusesToFreeWhatAnotherStreamStillUses) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto free_too_soon = [] {
    const at::Tensor gpu = at::ones({4}, model_device());
    wait_for_device();
    const c10::StreamGuard beside(other_stream());
    gpu.zero_();
  };
  EXPECT_DEATH(free_too_soon(), "was freed while");
}

}  // namespace
}  // namespace shardwave
