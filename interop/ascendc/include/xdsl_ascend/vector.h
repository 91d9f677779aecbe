// The calls of the vector unit, other than reductions.
#pragma once

#include "xdsl_ascend/queues.h"

namespace AscendC {

enum class MaskMode { NORMAL, COUNTER };
enum class CMPMODE { LT, LE, GT, GE, EQ, NE };
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

// Each `Put` lists the block strides and then the repeat strides, both with the sources first.
struct UnaryRepeatParams {
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;

    UnaryRepeatParams() = default;
    UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat) {}
    void Put() const { sim::PutAll(srcBlkStride, dstBlkStride, srcRepStride, dstRepStride); }
};

struct BinaryRepeatParams {
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;

    BinaryRepeatParams() = default;
    BinaryRepeatParams(uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block, uint8_t dstRepeat, uint8_t src0Repeat,
                       uint8_t src1Repeat)
        : dstBlkStride(dstBlock), src0BlkStride(src0Block), src1BlkStride(src1Block), dstRepStride(dstRepeat),
          src0RepStride(src0Repeat), src1RepStride(src1Repeat) {}
    void Put() const {
        sim::PutAll(src0BlkStride, src1BlkStride, dstBlkStride, src0RepStride, src1RepStride, dstRepStride);
    }
};

struct CopyRepeatParams {
    uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;

    void Put() const { sim::PutAll(srcStride, dstStride, srcRepeatSize, dstRepeatSize); }
};

struct BrcbRepeatParams {
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};

struct GatherMaskParams {
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;

    void Put() const { sim::PutAll(repeatTimes, src0BlockStride, src0RepeatStride, src1RepeatStride); }
};

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;

    void Put() const { sim::PutAll(dstHighHalf, srcHighHalf, repeatTimes, dstRepStride, srcRepStride); }
};

// The simulator computes each function one way, so a choice of algorithm is accepted and changes nothing.
#define SIM_ALGORITHMS(NAME, ...)                                                                                      \
    enum class NAME##Algo{__VA_ARGS__};                                                                                \
    struct NAME##Config {                                                                                              \
        NAME##Algo algo = {};                                                                                          \
    };
SIM_ALGORITHMS(Div, INTRINSIC, DIFF_COMPENSATION, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_TRUE,
               PRECISION_0ULP_FTZ_FALSE, PRECISION_1ULP_FTZ_FALSE)
SIM_ALGORITHMS(Sqrt, INTRINSIC, FAST_INVERSE, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE,
               PRECISION_1ULP_FTZ_FALSE)
SIM_ALGORITHMS(Rsqrt, INTRINSIC, FAST_INVERSE, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE,
               PRECISION_1ULP_FTZ_FALSE)
SIM_ALGORITHMS(Exp, INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE)
SIM_ALGORITHMS(Ln, INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE)
SIM_ALGORITHMS(Sin, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
SIM_ALGORITHMS(Cos, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
SIM_ALGORITHMS(Erf, PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION)
SIM_ALGORITHMS(Tanh, INTRINSIC, SUBSECTION_COMPENSATION)
#undef SIM_ALGORITHMS

namespace sim {

// A call's mask: a number of elements, or two words of bits.
struct Mask {
    bool isBits = false;
    uint64_t low = 0, high = 0;

    template <class T>
        requires std::is_convertible_v<T, uint64_t>
    Mask(T count) : low(count) {}
    Mask(const uint64_t* bits) : isBits(true), low(bits[0]), high(bits[1]) {}
};

// How much a call works on. Its strides follow it.
struct Repeats {
    Mask mask;
    int64_t repeats;
    bool setsMask = true;

    void Put() const {
        PutWord("R");
        PutField(repeats);
        PutField(setsMask);
        PutField(mask.isBits);
        PutField(mask.low);
        PutField(mask.high);
    }
};

struct Count {
    int64_t count;
    bool setsMask = true;

    void Put() const {
        PutWord("C");
        PutField(count);
        PutField(setsMask);
    }
};

// The first of a call's optional template arguments is `isSetMask`, if it is a bool.
constexpr bool SetsMask() { return true; }
template <class First, class... Rest> constexpr bool SetsMask(First first, Rest...) {
    if constexpr (std::is_same_v<First, bool>) {
        return first;
    } else {
        return true;
    }
}

// The bytes of UB above the TPipe's buffers, which a library routine uses if it is given no scratch.
inline LocalTensor<uint8_t> SpareBytes(Site at) {
    const int64_t start = core->pipe ? core->pipe->End(Hardware::UB) : SIM_USABLE_UB_BYTES;
    return LocalTensor<uint8_t>(TPosition::VECCALC, start, Std::max(SIM_USABLE_UB_BYTES - start, 0), at);
}

} // namespace sim

inline void SetMaskCount(SIM_SITE) { sim::Describe(at, "SetMaskCount", "set_mask_mode", MaskMode::COUNTER); }
inline void SetMaskNorm(SIM_SITE) { sim::Describe(at, "SetMaskNorm", "set_mask_mode", MaskMode::NORMAL); }
inline void ResetMask(SIM_SITE) { sim::Describe(at, "ResetMask", "set_mask", -1, -1); }
template <class T, MaskMode mode = MaskMode::NORMAL> void SetVectorMask(uint64_t high, uint64_t low, SIM_SITE) {
    sim::Describe(at, "SetVectorMask", "set_mask", low, high);
}
template <class T, MaskMode mode = MaskMode::NORMAL> void SetVectorMask(int32_t count, SIM_SITE) {
    sim::Describe(at, "SetVectorMask", "set_mask_length", mode, count);
}

#define SIM_LIST(...) __VA_ARGS__

// Declares both forms of a call: with a count, and with a mask, repeats and strides.
#define SIM_VECTOR_CALL(NAME, TYPES, PARAMETERS, Strides, ...)                                                         \
    template <SIM_LIST TYPES, auto... options> void NAME(SIM_LIST PARAMETERS, int32_t count, SIM_SITE) {               \
        sim::Describe(at, #NAME, __VA_ARGS__, sim::Count{count, sim::SetsMask(options...)});                           \
    }                                                                                                                  \
    template <SIM_LIST TYPES, auto... options>                                                                         \
    void NAME(SIM_LIST PARAMETERS, sim::Mask mask, int64_t repeats, const Strides& strides, SIM_SITE) {                \
        sim::Describe(at, #NAME, __VA_ARGS__, sim::Repeats{mask, repeats, sim::SetsMask(options...)}, strides);        \
    }

#define SIM_UNARY(NAME, FUNCTION)                                                                                      \
    SIM_VECTOR_CALL(NAME, (class T), (const LocalTensor<T>& dst, const LocalTensor<T>& src), UnaryRepeatParams,        \
                    "unary", FUNCTION, dst, src)
#define SIM_BINARY(NAME, FORM, FUNCTION)                                                                               \
    SIM_VECTOR_CALL(NAME, (class T), (const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b),    \
                    BinaryRepeatParams, FORM, FUNCTION, dst, a, b)
#define SIM_WITH_SCALAR(NAME, FUNCTION)                                                                                \
    SIM_VECTOR_CALL(NAME, (class T), (const LocalTensor<T>& dst, const LocalTensor<T>& a, sim::Like<T> b),             \
                    UnaryRepeatParams, "binary", FUNCTION, dst, a, sim::Scalar(b))

SIM_UNARY(Abs, "abs")
SIM_UNARY(Exp, "exp")
SIM_UNARY(Ln, "log")
SIM_UNARY(Neg, "neg")
SIM_UNARY(Not, "not")
SIM_UNARY(Relu, "relu")
SIM_UNARY(Rsqrt, "rsqrt")
SIM_UNARY(Sqrt, "sqrt")
SIM_BINARY(Add, "binary", "add")
SIM_BINARY(And, "binary", "and")
SIM_BINARY(BitwiseXor, "binary", "xor")
SIM_BINARY(Div, "binary", "div")
SIM_BINARY(Max, "binary", "max")
SIM_BINARY(Min, "binary", "min")
SIM_BINARY(Mul, "binary", "mul")
SIM_BINARY(Or, "binary", "or")
SIM_BINARY(Sub, "binary", "sub")
SIM_BINARY(AddRelu, "binary_relu", "add")
SIM_BINARY(SubRelu, "binary_relu", "sub")
SIM_WITH_SCALAR(Adds, "add")
SIM_WITH_SCALAR(Maxs, "max")
SIM_WITH_SCALAR(Mins, "min")
SIM_WITH_SCALAR(Muls, "mul")
SIM_WITH_SCALAR(ShiftLeft, "shl")
SIM_WITH_SCALAR(ShiftRight, "shr")

SIM_VECTOR_CALL(Reciprocal, (class T), (const LocalTensor<T>& dst, const LocalTensor<T>& src), UnaryRepeatParams,
                "reciprocal", dst, src)
SIM_VECTOR_CALL(LeakyRelu, (class T), (const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Like<T> slope),
                UnaryRepeatParams, "leaky_relu", dst, src, sim::Scalar(slope))
SIM_VECTOR_CALL(Copy, (class T), (const LocalTensor<T>& dst, const LocalTensor<T>& src), CopyRepeatParams,
                "copy_vector", dst, src)
SIM_VECTOR_CALL(Cast, (class T, class U), (const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode),
                UnaryRepeatParams, "cast", dst, src, mode)
SIM_VECTOR_CALL(Axpy, (class T, class U), (const LocalTensor<T>& dst, const LocalTensor<U>& a, sim::Like<U> b),
                UnaryRepeatParams, "mul_add", dst, a, sim::Scalar(b))
SIM_VECTOR_CALL(MulAddDst, (class T, class U),
                (const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b), BinaryRepeatParams,
                "mul_add", dst, a, b)
SIM_VECTOR_CALL(Compare, (class T, class U),
                (const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode),
                BinaryRepeatParams, "compare", dst, a, b, mode)
SIM_VECTOR_CALL(Compares, (class T, class U),
                (const LocalTensor<U>& dst, const LocalTensor<T>& a, sim::Like<T> b, CMPMODE mode), UnaryRepeatParams,
                "compare", dst, a, sim::Scalar(b), mode)
SIM_VECTOR_CALL(CompareScalar, (class T, class U),
                (const LocalTensor<U>& dst, const LocalTensor<T>& a, sim::Like<T> b, CMPMODE mode), UnaryRepeatParams,
                "compare", dst, a, sim::Scalar(b), mode)
SIM_VECTOR_CALL(Select, (class T, class U),
                (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a,
                 const LocalTensor<T>& b, SELMODE mode),
                BinaryRepeatParams, "select", dst, bits, a, b, mode)
SIM_VECTOR_CALL(Select, (class T, class U),
                (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& a, sim::Like<T> b,
                 SELMODE mode),
                BinaryRepeatParams, "select", dst, bits, a, sim::Scalar(b), mode)

#undef SIM_WITH_SCALAR
#undef SIM_BINARY
#undef SIM_UNARY
#undef SIM_VECTOR_CALL
#undef SIM_LIST

// These are declared, so that a source still builds if only a branch that it does not take has them.
struct GatherRepeatParams {
    uint8_t dstBlkStride = 1, dstRepStride = 8;
};
enum class TransposeType { TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW };
struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};
template <class T>
void Gatherb(const LocalTensor<T>&, const LocalTensor<T>&, const LocalTensor<uint32_t>&, uint8_t,
             const GatherRepeatParams&, SIM_SITE) {
    sim::Refuse(at, "Gatherb", "in any form");
}
template <class T>
void Transpose(const LocalTensor<T>&, const LocalTensor<T>&, const LocalTensor<uint8_t>&, const TransposeParamsExt&,
               SIM_SITE) {
    sim::Refuse(at, "Transpose", "with TransposeParamsExt");
}
template <class T, bool setsMask = true>
void Compare(const LocalTensor<T>&, const LocalTensor<T>&, CMPMODE, sim::Mask, const BinaryRepeatParams&, SIM_SITE) {
    sim::Refuse(at, "Compare", "into the mask register");
}
template <class T> void GetCmpMask(const LocalTensor<T>&, SIM_SITE) { sim::Refuse(at, "GetCmpMask", "in any form"); }

// The chip's cast from int32_t to half multiplies by this scale, and the simulator's by 1.
inline void SetDeqScale(half scale, SIM_SITE) {
    if (static_cast<float>(scale) != 1) sim::Refuse(at, "SetDeqScale", "with a scale other than 1");
}

template <class T, bool setsMask = true>
void Duplicate(const LocalTensor<T>& dst, sim::Like<T> value, int32_t count, SIM_SITE) {
    sim::Describe(at, "Duplicate", "fill", dst, sim::Scalar(value), sim::Count{count, setsMask});
}
template <class T, bool setsMask = true>
void Duplicate(const LocalTensor<T>& dst, sim::Like<T> value, sim::Mask mask, int64_t repeats, uint16_t blockStride,
               uint8_t repeatStride, SIM_SITE) {
    sim::Describe(at, "Duplicate", "fill", dst, sim::Scalar(value), sim::Repeats{mask, repeats, setsMask}, blockStride,
                  repeatStride);
}

// S writes the first block, and V then doubles what there is.
template <class T> void CreateVecIndex(const LocalTensor<T>& dst, sim::Like<T> first, uint32_t count, SIM_SITE) {
    const char* name = "CreateVecIndex";
    uint32_t done = 0;
    sim::Order(at, name, PIPE_V, PIPE_S);
    for (; done < count && done < ONE_BLK_SIZE / sizeof(T); ++done) {
        sim::Describe(at, name, "write", dst[done], sim::Scalar(static_cast<T>(first + static_cast<T>(done))));
    }
    sim::Order(at, name, PIPE_S, PIPE_V);
    for (; done < count; done *= 2) {
        sim::Describe(at, name, "binary", "add", dst[done], dst, sim::Scalar(static_cast<T>(done)),
                      sim::Count{Std::min(done, count - done)});
        sim::Order(at, name, PIPE_V, PIPE_V);
    }
}

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats, const BrcbRepeatParams& strides,
          SIM_SITE) {
    sim::Describe(at, "Brcb", "broadcast", dst, src, repeats, strides.dstBlkStride, strides.dstRepStride);
}

#define SIM_INDEXED(NAME, FORM)                                                                                        \
    template <class T>                                                                                                 \
    void NAME(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,              \
              uint32_t base, uint32_t count, SIM_SITE) {                                                               \
        sim::Describe(at, #NAME, FORM, dst, src, offsets, base, sim::Count{count});                                    \
    }                                                                                                                  \
    template <class T>                                                                                                 \
    void NAME(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,              \
              uint32_t base, sim::Mask mask, int64_t repeats, uint16_t repeatStride, SIM_SITE) {                       \
        sim::Describe(at, #NAME, FORM, dst, src, offsets, base, sim::Repeats{mask, repeats}, repeatStride);            \
    }
SIM_INDEXED(Gather, "gather")
SIM_INDEXED(Scatter, "scatter")
#undef SIM_INDEXED

template <class T, class U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits, bool hasCount,
                uint32_t count, const GatherMaskParams& params, uint64_t& kept, SIM_SITE) {
    kept = sim::Ask(at, "GatherMask", "gather_mask", dst, src, bits, hasCount, count, params);
}
template <class T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool hasCount, uint32_t count,
                const GatherMaskParams& params, uint64_t& kept, SIM_SITE) {
    kept = sim::Ask(at, "GatherMask", "gather_pattern", dst, src, pattern, hasCount, count, params);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& params, SIM_SITE) {
    sim::Describe(at, "TransDataTo5HD", "transpose_rows", params, dst, src);
}
template <class T>
void TransDataTo5HD(const uint64_t* dst, const uint64_t* src, const TransDataTo5HDParams& params, SIM_SITE) {
    const sim::Buffer all = {TPosition::VECCALC, 0, TOTAL_UB_SIZE};
    LocalTensor<T> to[16], from[16];
    for (int row = 0; row < 16; ++row) {
        to[row] = LocalTensor<T>(all, dst[row], ONE_BLK_SIZE);
        from[row] = LocalTensor<T>(all, src[row], ONE_BLK_SIZE);
    }
    TransDataTo5HD(to, from, params, at);
}
template <class T> void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_SITE) {
    static_assert(sizeof(T) == 2, "this Transpose turns 16 by 16 elements of 16 bits");
    sim::Describe(at, "Transpose", "transpose_square", dst, src);
}

// A library routine may leave out its scratch, its count, or both.
#define SIM_ROUTINE(NAME, FUNCTION, SOURCES, ...)                                                                      \
    template <class T, auto... options>                                                                                \
    void NAME(const LocalTensor<T>& dst, SOURCES, const LocalTensor<uint8_t>& scratch, uint32_t count, SIM_SITE) {     \
        sim::Describe(at, #NAME, "routine", FUNCTION, count, dst, scratch, scratch.GetSize(), __VA_ARGS__);            \
    }                                                                                                                  \
    template <class T, auto... options>                                                                                \
    void NAME(const LocalTensor<T>& dst, SOURCES, const LocalTensor<uint8_t>& scratch, SIM_SITE) {                     \
        NAME(dst, __VA_ARGS__, scratch, a.GetSize(), at);                                                              \
    }                                                                                                                  \
    template <class T, auto... options> void NAME(const LocalTensor<T>& dst, SOURCES, uint32_t count, SIM_SITE) {      \
        NAME(dst, __VA_ARGS__, sim::SpareBytes(at), count, at);                                                        \
    }                                                                                                                  \
    template <class T, auto... options> void NAME(const LocalTensor<T>& dst, SOURCES, SIM_SITE) {                      \
        NAME(dst, __VA_ARGS__, a.GetSize(), at);                                                                       \
    }
#define SIM_ONE const LocalTensor<T>& a
#define SIM_TWO const LocalTensor<T>&a, const LocalTensor<T>&b
SIM_ROUTINE(Cos, "cos", SIM_ONE, a)
SIM_ROUTINE(Erf, "erf", SIM_ONE, a)
SIM_ROUTINE(Sigmoid, "sigmoid", SIM_ONE, a)
SIM_ROUTINE(Sin, "sin", SIM_ONE, a)
SIM_ROUTINE(Tanh, "tanh", SIM_ONE, a)
SIM_ROUTINE(Xor, "xor", SIM_TWO, a, b)
#undef SIM_TWO
#undef SIM_ONE
#undef SIM_ROUTINE

// Each of these is a cast from float to float, between two more for half.
#define SIM_ROUNDING(NAME, MODE)                                                                                       \
    template <class T, auto... options>                                                                                \
    void NAME(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, SIM_SITE) {                        \
        sim::Describe(at, #NAME, "round_whole", dst, src, RoundMode::MODE, sim::SpareBytes(at), count);                \
    }                                                                                                                  \
    template <class T, auto... options>                                                                                \
    void NAME(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,               \
              uint32_t count, SIM_SITE) {                                                                              \
        sim::Describe(at, #NAME, "round_whole", dst, src, RoundMode::MODE, scratch, count);                            \
    }
SIM_ROUNDING(Ceil, CAST_CEIL)
SIM_ROUNDING(Floor, CAST_FLOOR)
SIM_ROUNDING(Rint, CAST_RINT)
SIM_ROUNDING(Round, CAST_RINT)
SIM_ROUNDING(Trunc, CAST_TRUNC)
#undef SIM_ROUNDING

} // namespace AscendC
