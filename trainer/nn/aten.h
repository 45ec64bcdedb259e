#pragma once

// The part of LibTorch that models are written in, and the trainer's precompiled header. It takes less than
// half the time of <torch/torch.h> to parse, which is what clang-tidy pays for each file.
#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
