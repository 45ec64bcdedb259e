#include "shardwave/trainer/nn/block.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "shardwave/trainer/nn/precision.h"

namespace shardwave {
namespace {

using Tensors = std::vector<at::Tensor>;

/// One block that is called twice, and has an output that nothing uses.
struct Network {
  Parameters parameters;
  at::Tensor weight = Scope(parameters)["block"].declare("weight", {4, 4}, normal(1));
  Block block{Scope(parameters)["block"]};
  at::Tensor outside = Scope(parameters)["blocks"].declare("weight", {3, 4}, normal(1));
  std::string events;

  BlockControl& control() const { return *parameters.blocks().front(); }

  Tensors gradients(at::ScalarType type) {
    parameters.initialize(RandomKey(1));
    const auto function = [this](const Tensors& inputs) {
      events += 'f';
      const at::Tensor hidden = at::linear(inputs[0], weight).tanh();
      return Tensors{hidden, hidden.exp()};
    };
    at::Tensor x = outside;
    {
      const Autocast autocast(type);
      for (int call = 0; call < 2; ++call) x = block({x, {}}, function)[0];
    }
    events += '|';
    widened(x).square().sum().backward();
    return {weight.grad(), outside.grad()};
  }
};

TEST(Block, GivesTheSameGradientsWhenItComputesAgain) {
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    Network plain;
    Network thrifty;
    thrifty.control().recomputes = true;
    const Tensors expected = plain.gradients(type);
    const Tensors actual = thrifty.gradients(type);
    EXPECT_TRUE(actual[0].equal(expected[0]) && actual[1].equal(expected[1]));
    EXPECT_EQ(plain.events, "ff|");
    EXPECT_EQ(thrifty.events, "ff|ff");
  }
}

TEST(Block, NeedsItsWeightsOnlyBetweenGatherAndRelease) {
  for (const bool recomputes : {false, true}) {
    Network network;
    at::Tensor hidden_values;
    // Past the version counter, as a collective writes.
    const at::Tensor memory = network.weight.variable_data();
    network.control().recomputes = recomputes;
    network.control().gather = [&](Direction direction) {
      network.events += direction == Direction::kForward ? "(" : "[";
      if (hidden_values.defined()) memory.copy_(hidden_values);
    };
    network.control().release = [&] {
      network.events += ')';
      hidden_values = memory.clone();
      memory.fill_(std::numeric_limits<double>::quiet_NaN());
    };
    const Tensors expected = Network().gradients(at::kFloat);
    const Tensors actual = network.gradients(at::kFloat);
    EXPECT_TRUE(actual[0].equal(expected[0]) && actual[1].equal(expected[1]));
    EXPECT_EQ(network.events, recomputes ? "(f)(f)|[f)[f)" : "(f)(f)|[)[)");
  }
}

TEST(Block, CannotLieInAnother) {
  Network network;
  EXPECT_THAT([&] { return Block(Scope(network.parameters)["block"]["inner"]); },
              testing::ThrowsMessage<c10::Error>(testing::HasSubstr("overlap")));
}

}  // namespace
}  // namespace shardwave
