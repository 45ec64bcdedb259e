#pragma once

#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/config/train_config.h"
#include "shardwave/trainer/recipes/recipe.h"

// What training, scoring and sampling all do around a recipe.
namespace shardwave {

/// Returns `work()`, and words LibTorch's exceptions for users.
template <class Work>
auto computing(const Work& work,
               const char* to_save_memory = "use a smaller model, train.micro_batch_size or data.seconds") {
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

inline at::ScalarType scalar_type_of(Precision precision) {
  if (precision == Precision::kFloat32) return at::kFloat;
  return precision == Precision::kBFloat16 ? at::kBFloat16 : at::kHalf;
}

/// Sets LibTorch up for this process.
inline void configure_libtorch(const TrainConfig& config, int default_threads) {
  at::set_num_threads(config.threads.value_or(default_threads));
  at::globalContext().setFloat32MatmulPrecision(config.tf32 ? "high" : "highest");
  at::globalContext().setAllowTF32CuDNN(config.tf32);
}

}  // namespace shardwave
