// The vector unit's reductions, and the library calls that reduce a whole tensor with them.
#pragma once

#include "xdsl_ascend/vector.h"

namespace AscendC {

enum class ReduceType { SUM, MAX, MIN };
enum class ReduceOrder { ORDER_ONLY_VALUE, ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_INDEX };

// `FIRST` and `SECOND` are `mask` and `repeats`, whose order differs from call to call.
#define SIM_REDUCTION(NAME, FORM, FUNCTION, FIRST, SECOND)                                                             \
    void NAME(const LocalTensor<T>& dst, const LocalTensor<U>& src, FIRST, SECOND, int32_t dstRepStride,               \
              int32_t srcBlkStride, int32_t srcRepStride, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX,          \
              SIM_SITE) {                                                                                              \
        sim::Describe(at, #NAME, FORM, FUNCTION, order, dst, src, sim::Repeats{mask, repeats, setsMask}, srcBlkStride, \
                      srcRepStride, dstRepStride);                                                                     \
    }
#define SIM_CURRENT(NAME, FORM)                                                                                        \
    template <ReduceType function, class T, class U, bool setsMask = true>                                             \
    SIM_REDUCTION(NAME, FORM, function, sim::Mask mask, int32_t repeats)
#define SIM_OLDER(NAME, FORM, FUNCTION, FIRST, SECOND)                                                                 \
    template <class T, bool setsMask = true, class U> SIM_REDUCTION(NAME, FORM, ReduceType::FUNCTION, FIRST, SECOND)
SIM_CURRENT(ReduceRepeat, "reduce")
SIM_CURRENT(ReduceDataBlock, "reduce_blocks")
SIM_CURRENT(ReducePairElem, "reduce_pairs")
SIM_OLDER(WholeReduceSum, "reduce", SUM, sim::Mask mask, int32_t repeats)
SIM_OLDER(WholeReduceMax, "reduce", MAX, sim::Mask mask, int32_t repeats)
SIM_OLDER(WholeReduceMin, "reduce", MIN, sim::Mask mask, int32_t repeats)
SIM_OLDER(BlockReduceSum, "reduce_blocks", SUM, int32_t repeats, sim::Mask mask)
SIM_OLDER(BlockReduceMax, "reduce_blocks", MAX, int32_t repeats, sim::Mask mask)
SIM_OLDER(BlockReduceMin, "reduce_blocks", MIN, int32_t repeats, sim::Mask mask)
SIM_OLDER(PairReduceSum, "reduce_pairs", SUM, int32_t repeats, sim::Mask mask)
#undef SIM_OLDER
#undef SIM_CURRENT
#undef SIM_REDUCTION

namespace sim {

// Reduces a tensor level by level: each repeat gives one element of the next level, which lies in the work tensor.
template <class T> struct WholeReduction {
    static constexpr int64_t PER_REPEAT = ONE_REPEAT_BYTE_SIZE / sizeof(T), PER_BLOCK = ONE_BLK_SIZE / sizeof(T);
    using Index = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;

    Site at;
    const char* name;
    ReduceType function;
    const LocalTensor<T>& dst;
    bool findsIndex;

    // Each returns the index of the result, if that is wanted.
    int64_t OfCount(const LocalTensor<T>& src, const LocalTensor<T>& work, int64_t count) const {
        if (count <= PER_REPEAT) return Last(src, count);
        const int64_t repeats = (count + PER_REPEAT - 1) / PER_REPEAT;
        Describe(at, name, "reduce", function, ReduceOrder::ORDER_ONLY_VALUE, work, src, Count{count});
        const int64_t best = NextLevel(work, repeats), start = best * PER_REPEAT;
        return findsIndex ? start + Last(src[start], Std::min(count - start, PER_REPEAT)) : 0;
    }
    int64_t OfRepeats(const LocalTensor<T>& src, const LocalTensor<T>& work, Mask mask, int64_t repeats,
                      int64_t stride) const {
        if (repeats == 1) return Last(src, mask);
        for (int64_t done = 0; done < repeats; done += MAX_REPEAT_TIMES) {
            Describe(at, name, "reduce", function, ReduceOrder::ORDER_ONLY_VALUE, work[done],
                     src[done * stride * PER_BLOCK], Repeats{mask, Std::min(repeats - done, MAX_REPEAT_TIMES)}, 1,
                     stride, 1);
        }
        const int64_t best = NextLevel(work, repeats), start = best * stride * PER_BLOCK;
        return findsIndex ? start + Last(src[start], mask) : 0;
    }
    void Finish(int64_t index) const {
        if (!findsIndex) return;
        Describe(at, name, "write", dst.template ReinterpretCast<Index>()[1], Scalar(static_cast<Index>(index)));
        Order(at, name, PIPE_S, PIPE_V);
        Order(at, name, PIPE_S, PIPE_MTE3);
    }

    // A search for the index comes back to each level, so then the next may not overwrite it.
    int64_t NextLevel(const LocalTensor<T>& work, int64_t count) const {
        Order(at, name, PIPE_V, PIPE_V);
        return OfCount(work, work[findsIndex ? (count + PER_BLOCK - 1) / PER_BLOCK * PER_BLOCK : 0], count);
    }
    int64_t Last(const LocalTensor<T>& src, Mask mask) const {
        const ReduceOrder order = findsIndex ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE;
        Describe(at, name, "reduce", function, order, dst, src, Repeats{mask, 1}, 1, 8, 1);
        if (!findsIndex) return 0;
        Order(at, name, PIPE_V, PIPE_S);
        const int64_t index = Ask(at, name, "read", dst.template ReinterpretCast<Index>()[1]);
        Order(at, name, PIPE_S, PIPE_V);
        return index;
    }
};

} // namespace sim

#define SIM_EXTREME(NAME, FUNCTION)                                                                                    \
    template <class T>                                                                                                 \
    void NAME(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count,         \
              bool findsIndex = false, SIM_SITE) {                                                                     \
        const sim::WholeReduction<T> whole = {at, #NAME, ReduceType::FUNCTION, dst, findsIndex};                       \
        whole.Finish(whole.OfCount(src, work, count));                                                                 \
    }                                                                                                                  \
    template <class T>                                                                                                 \
    void NAME(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, sim::Mask mask,        \
              int32_t repeats, int32_t stride, bool findsIndex = false, SIM_SITE) {                                    \
        const sim::WholeReduction<T> whole = {at, #NAME, ReduceType::FUNCTION, dst, findsIndex};                       \
        whole.Finish(whole.OfRepeats(src, work, mask, repeats, stride));                                               \
    }
SIM_EXTREME(ReduceMax, MAX)
SIM_EXTREME(ReduceMin, MIN)
#undef SIM_EXTREME

template <class T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, sim::Mask mask,
               int32_t repeats, int32_t stride, SIM_SITE) {
    sim::WholeReduction<T>{at, "ReduceSum", ReduceType::SUM, dst, false}.OfRepeats(src, work, mask, repeats, stride);
}

// A chip that can sum into a register of S does so, and S writes the result.
template <class T, bool setsMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count,
               SIM_SITE) {
    if (SIM_SUMS_TO_SCALAR) {
        sim::core->lastSum = sim::Ask(at, "ReduceSum", "sum_to_scalar", src, sim::Count{count, setsMask});
        sim::Describe(at, "ReduceSum", "write_sum", dst, sim::Scalar(sim::FromBits<T>(sim::core->lastSum)));
    } else {
        sim::WholeReduction<T>{at, "ReduceSum", ReduceType::SUM, dst, false}.OfCount(src, work, count);
    }
}

template <class T> T GetReduceRepeatSumSpr(SIM_SITE) {
    if (!SIM_SUMS_TO_SCALAR) sim::Refuse(at, "GetReduceRepeatSumSpr", "on a chip without that register");
    return sim::FromBits<T>(sim::core->lastSum);
}
template <class T> T GetAccVal(SIM_SITE) { return GetReduceRepeatSumSpr<T>(at); }

} // namespace AscendC
