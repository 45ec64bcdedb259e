#pragma once

#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/nn/precision.h"
#include "shardwave/trainer/recipes/recipe.h"

// What training, scoring and sampling all do around a recipe.
namespace shardwave {

/// Returns `work()`, and words LibTorch's exceptions for users.
template <class Work>
auto computing(const Work& work, const std::string& to_save_memory =
                                     "use a smaller model, train.micro_batch_size or data.seconds") {
  try {
    return work();
  } catch (const c10::OutOfMemoryError& error) {
    // The rest is about the allocator's settings.
    const std::string& message = error.msg();
    throw IoError({}, "the GPU is out of memory (" + message.substr(0, message.find(". GPU")) + ")",
                  to_save_memory);
  } catch (const c10::Error& error) {
    if (error.msg().find("can't allocate memory") == std::string::npos)
      throw std::runtime_error(error.what_without_backtrace());
    throw IoError({}, "out of memory", to_save_memory);
  }
}

inline void allow_tf32(bool is_allowed) {
  at::globalContext().setFloat32MatmulPrecision(is_allowed ? "high" : "highest");
  at::globalContext().setAllowTF32CuDNN(is_allowed);
}

/// Sets LibTorch up for this process.
inline void configure_libtorch(const TrainConfig& config, int default_threads) {
  at::set_num_threads(config.threads.value_or(default_threads));
  allow_tf32(config.tf32);
}

}  // namespace shardwave
