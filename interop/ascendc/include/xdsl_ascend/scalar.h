// What the scalar unit does in plain C++: arithmetic, printing and assertions.
#pragma once

#include "xdsl_ascend/tensors.h"

#include <cassert>
#include <cstdio>
#include <cstring>
#include <stdlib.h>

// The vendor's compiler has these built in. The empty pack lets any `min` or `max` of the user's win.
extern "C" double sqrt(double) noexcept;
template <class A, class B, class... None>
    requires(sizeof...(None) == 0)
constexpr std::common_type_t<A, B> min(A a, B b, None...) {
    return b < a ? b : a;
}
template <class A, class B, class... None>
    requires(sizeof...(None) == 0)
constexpr std::common_type_t<A, B> max(A a, B b, None...) {
    return a < b ? b : a;
}

namespace AscendC::sim {

template <class T> constexpr bool IS_SHORT_FLOAT = SupportType<T, half, bfloat16_t>();

template <class T> auto Printable(T value) {
    if constexpr (IS_SHORT_FLOAT<T>) {
        return static_cast<float>(value);
    } else {
        return value;
    }
}

} // namespace AscendC::sim

template <class... Arguments>
    requires(AscendC::sim::IS_SHORT_FLOAT<Arguments> || ...)
int printf(const char* format, Arguments... arguments) {
    return printf(format, AscendC::sim::Printable(arguments)...);
}
template <class... Arguments> int PRINTF(const char* format, Arguments... arguments) {
    return printf(format, arguments...);
}

#define ascendc_assert(condition, ...)                                                                                 \
    ((condition) ? void()                                                                                              \
                 : (__VA_OPT__(printf(__VA_ARGS__), )::AscendC::sim::Fail(::AscendC::sim::Site::Here(), "assert",      \
                                                                          "assertion", "finds " #condition " false")))

// As in a build for a device, these three check nothing.
#define ASCENDC_ASSERT(...)
#define ASSERT(...)
#define KERNEL_LOG(...)

namespace AscendC {

using ::printf;
using ::PRINTF;

[[noreturn]] inline void Trap(SIM_SITE) { sim::Fail(at, "Trap", "assertion", "stops the kernel"); }

template <class A, class B> constexpr auto CeilDivision(A a, B b) { return b ? (a + b - 1) / b : 0; }
template <class A, class B> constexpr auto CeilAlign(A a, B b) { return CeilDivision(a, b) * b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return CeilDivision(a, b); }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return CeilDivision(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return CeilAlign(a, b); }

inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t Cast(float value) { return value; }
template <class From, class To, RoundMode mode> To Cast(From value, SIM_SITE) {
    return sim::FromBits<To>(sim::Ask(at, "Cast", "cast_scalar", sim::Scalar(value), sim::ELEMENT<To>, mode));
}
template <class From, class To, RoundMode mode> To ScalarCast(From value, SIM_SITE) {
    return Cast<From, To, mode>(value, at);
}

template <int bit> int64_t GetBitCount(uint64_t word) { return __builtin_popcountll(bit ? word : ~word); }
template <int bit> int64_t GetSFFValue(uint64_t word) { return __builtin_ffsll(bit ? word : ~word) - 1; }
inline int64_t CountLeadingZero(uint64_t word) { return word ? __builtin_clzll(word) : 64; }
template <int bit> int64_t ScalarGetCountOfValue(uint64_t word) { return GetBitCount<bit>(word); }
template <int bit> int64_t ScalarGetSFFValue(uint64_t word) { return GetSFFValue<bit>(word); }
inline int64_t ScalarCountLeadingZero(uint64_t word) { return CountLeadingZero(word); }

template <class T> T ReadGmByPassDCache(T* address, SIM_SITE) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor.GetValue(0, at);
}

// Prints the first elements as the instructions so far have left them. No check sees it, and it takes no time.
template <template <class> class Tensor, class T>
void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t count, SIM_SITE) {
    fflush(stdout);
    sim::Ask(at, "DumpTensor", "dump", tensor, label, count);
}

} // namespace AscendC
