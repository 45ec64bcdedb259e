// What only the GPU has: its conversions of float16, and a function to launch for each kernel.
namespace shardwave::kernels {

float Float16::get() const {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(stored));
  return value;
}

Float16 Float16::of(float value) {
  Float16 rounded;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded.stored) : "f"(value));
  return rounded;
}

// Without __grid_constant__, each thread would copy the arguments before indexing into them.
#define SHARDWAVE_ENTRY(name, Kernel)                                                                  \
  extern "C" __global__ void name(const __grid_constant__ Kernel kernel, const std::int64_t threads) { \
    const std::int64_t thread = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;                   \
    if (thread < threads) kernel(thread);                                                              \
  }

SHARDWAVE_ENTRY(shardwave_draw, Draw)
SHARDWAVE_ENTRY(shardwave_dropout, Dropout)
SHARDWAVE_ENTRY(shardwave_snake_forward, SnakeForward)
SHARDWAVE_ENTRY(shardwave_snake_backward, SnakeBackward)
SHARDWAVE_ENTRY(shardwave_schedule_free_update, ScheduleFreeUpdate)

}  // namespace shardwave::kernels
