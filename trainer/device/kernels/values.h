#pragma once

#include <bit>
#include <cstdint>

// The headers of this folder are compiled twice: into the trainer, and by NVRTC for the GPU at hand. So they
// use no more of the standard library than prelude.cu stands in for. A kernel is a struct of its arguments,
// whose call is the work of one thread. No thread waits for another, so the CPU can run them in turn.
namespace shardwave::kernels {

/// How a tensor's values are stored. The arithmetic is in float32 for all.
enum class Element : std::uint8_t { kFloat32, kBFloat16, kFloat16 };

struct Float32 {
  float stored;

  float get() const { return stored; }
  static Float32 of(float value) { return {value}; }
};

struct BFloat16 {
  std::uint16_t stored;

  float get() const { return std::bit_cast<float>(std::uint32_t{stored} << 16U); }
  /// To the nearest, and on a tie to the even.
  static BFloat16 of(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (bits & 0x7FFF'FFFFU) > 0x7F80'0000U;
    return {static_cast<std::uint16_t>(is_nan ? 0x7FC0U : (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U)};
  }
};

struct Float16 {
  std::uint16_t stored;

  // Defined in entries.cu, and for the CPU by the simulated GPU.
  float get() const;
  static Float16 of(float value);
};

/// Calls `work` with a value of the type that stores `element`.
template <class Work>
void with_type(Element element, const Work& work) {
  if (element == Element::kBFloat16) {
    work(BFloat16{});
  } else if (element == Element::kFloat16) {
    work(Float16{});
  } else {
    work(Float32{});
  }
}

/// A thread takes so many values of one row, which pays for finding its place.
constexpr int kValuesOfThread = 8;

/// The values of one thread. Those of neighbouring threads are neighbours, as a GPU's memory wants it.
struct Stripe {
  std::int64_t row;
  std::int64_t first;
  std::int64_t stride;
  std::int64_t width;

  /// Calls `visit(i, column)`, where i counts from 0.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int i = 0; i < kValuesOfThread; ++i) {
      const std::int64_t column = first + (i * stride);
      if (column < width) visit(i, column);
    }
  }

  /// In the whole tensor.
  std::int64_t place(std::int64_t column) const { return (row * width) + column; }
};

/// A contiguous tensor, as a matrix.
struct Rows {
  std::int64_t count;
  std::int64_t width;

  std::int64_t threads_in_row() const { return (width + kValuesOfThread - 1) / kValuesOfThread; }
  std::int64_t threads() const { return count * threads_in_row(); }

  Stripe stripe_of(std::int64_t thread) const {
    const std::int64_t stride = threads_in_row();
    const std::int64_t row = thread / stride;
    return {row, thread - (row * stride), stride, width};
  }
};

/// A stripe's values. Reading all before writing any lets the reads be under way together.
template <class Type>
class Loaded {
 public:
  Loaded(const void* tensor, const Stripe& stripe) {
    stripe.for_each([&](int i, std::int64_t column) {
      values_[i] = static_cast<const Type*>(tensor)[stripe.place(column)];
    });
  }

  float operator[](int i) const { return values_[i].get(); }

 private:
  Type values_[kValuesOfThread]{};  // NOLINT(modernize-avoid-c-arrays): NVRTC has no std::array.
};

template <class Type>
void store(void* tensor, std::int64_t place, float value) {
  static_cast<Type*>(tensor)[place] = Type::of(value);
}

}  // namespace shardwave::kernels
