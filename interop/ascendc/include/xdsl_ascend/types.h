// The language's keywords, element types, enums and constants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// `__global__`, `__vector__`, `__cube__` and `__mix__` are no macros: source.py looks for them after preprocessing.
#define __aicore__
#define __host__
#define __host_aicore__
#define __forceinline__ inline
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __kfc_workspace__
#define __schedmode__(mode)
#define GM_ADDR uint8_t*

namespace AscendC::sim {

// A 16-bit float that converts to and from `float`, rounding to nearest even.
template <int FRACTION> struct Float16 {
    uint16_t bits;

    Float16() = default;
    template <class T>
        requires std::is_convertible_v<T, float>
    constexpr Float16(T value) : bits(Round(static_cast<float>(value))) {}

    constexpr operator float() const {
        const uint32_t magnitude = bits & 0x7FFF, wide = magnitude << DROPPED;
        const float value = magnitude >= INFINITE ? __builtin_bit_cast(float, wide | 0x7F800000)
                                                  : __builtin_bit_cast(float, wide) * SCALE;
        return bits >> 15 ? -value : value;
    }
    constexpr Float16 operator-() const { return -static_cast<float>(*this); }
    constexpr Float16& operator+=(float other) { return *this = *this + other; }
    constexpr Float16& operator-=(float other) { return *this = *this - other; }
    constexpr Float16& operator*=(float other) { return *this = *this * other; }
    constexpr Float16& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr int DROPPED = 23 - FRACTION, BIAS_GAP = 128 - (1 << (14 - FRACTION));
    static constexpr uint32_t INFINITE = 0x7FFF >> FRACTION << FRACTION;
    static constexpr float SCALE = __builtin_bit_cast(float, (127 + BIAS_GAP) << 23);

    static constexpr uint16_t Round(float value) {
        const uint32_t all = __builtin_bit_cast(uint32_t, value), sign = all >> 16 & 0x8000;
        if (value != value) return sign | INFINITE | 1 << (FRACTION - 1);
        const int exponent = all >> 23 & 0xFF, lost = BIAS_GAP + 1 - (exponent ? exponent : 1);
        const uint64_t significand = (all & 0x7FFFFF) | (exponent ? 1 << 23 : 0);
        const uint64_t scaled = lost > 0 ? significand : significand + (static_cast<uint64_t>(-lost) << 23);
        const int shift = DROPPED + (lost > 16 ? 16 : lost > 0 ? lost : 0);
        const uint64_t rounded = (scaled + (1ULL << (shift - 1)) - 1 + (scaled >> shift & 1)) >> shift;
        return sign | (rounded < INFINITE ? rounded : INFINITE);
    }
};

} // namespace AscendC::sim

#ifdef __FLT16_MAX__
using half = _Float16;
#else
using half = AscendC::sim::Float16<10>;
#endif
using bfloat16_t = AscendC::sim::Float16<7>;

// The scalar unit has no arithmetic on these, so they only name a tensor's elements.
#define SIM_STORAGE_TYPE(NAME)                                                                                         \
    struct NAME {                                                                                                      \
        uint8_t bits;                                                                                                  \
    };
SIM_STORAGE_TYPE(int4b_t)
SIM_STORAGE_TYPE(hifloat8_t)
SIM_STORAGE_TYPE(fp8_e4m3fn_t)
SIM_STORAGE_TYPE(fp8_e5m2_t)
SIM_STORAGE_TYPE(fp8_e8m0_t)
SIM_STORAGE_TYPE(fp4x2_e2m1_t)
SIM_STORAGE_TYPE(fp4x2_e1m2_t)
#undef SIM_STORAGE_TYPE

// Python reads each enum that a call passes by its number, in calls/arguments.py or beside the call.
enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_M, PIPE_FIX, PIPE_ALL };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace AscendC {

using ::int4b_t;
using TEventID = int8_t;

enum class Hardware { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF };
enum class TPosition {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    C2PIPE2GM,
    TSCM,
    MAX,
    LCM = VECCALC,
};
using QuePosition = TPosition;

#define SIM_EVENT(FROM, TO) FROM##_##TO = PIPE_##FROM * 8 + PIPE_##TO
#define SIM_EVENTS(A, B) SIM_EVENT(A, B), SIM_EVENT(B, A)
enum class HardEvent : uint8_t {
    SIM_EVENTS(MTE2, MTE1),
    SIM_EVENTS(MTE1, M),
    SIM_EVENTS(MTE2, V),
    SIM_EVENTS(MTE3, V),
    SIM_EVENTS(M, V),
    SIM_EVENTS(MTE3, MTE1),
    SIM_EVENTS(MTE1, V),
    SIM_EVENTS(MTE2, M),
    SIM_EVENTS(M, FIX),
    SIM_EVENTS(MTE3, MTE2),
    SIM_EVENTS(S, V),
    SIM_EVENTS(S, MTE2),
    SIM_EVENTS(S, MTE3),
    SIM_EVENTS(MTE2, FIX),
    SIM_EVENTS(MTE1, FIX),
    SIM_EVENT(FIX, S),
    SIM_EVENT(M, S),
    SIM_EVENT(FIX, MTE3),
    SIM_EVENT(V, V),
    SIM_EVENT(FIX, FIX),
};
#undef SIM_EVENTS
#undef SIM_EVENT

enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode { READ, WRITE, RW };

constexpr int32_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256, BLOCK_CUBE = 16, DEFAULT_C0_SIZE = 32;
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8, MAX_REPEAT_TIMES = 255;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16, PAD_SIZE = 4;
constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint32_t TOTAL_UB_SIZE = SIM_UB_BYTES, TOTAL_L1_SIZE = SIM_L1_BYTES, TOTAL_L0C_SIZE = SIM_L0C_BYTES;

template <class A, class B> using IsSameType = std::is_same<A, B>;
template <bool condition, class A, class B> using Conditional = std::conditional<condition, A, B>;
template <class T, class... Types> constexpr bool SupportType() { return (std::is_same_v<T, Types> || ...); }
template <class T> using PrimT = T;

namespace Std {
using namespace std;
template <class A, class B> constexpr A min(A a, B b) { return b < a ? b : a; }
template <class A, class B> constexpr A max(A a, B b) { return a < b ? b : a; }
} // namespace Std

} // namespace AscendC
