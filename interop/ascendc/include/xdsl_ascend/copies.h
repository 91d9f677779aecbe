// The copies between memories. A struct's `Put` lists its fields in the order that calls/copies.py takes them.
#pragma once

#include "xdsl_ascend/core.h"

namespace AscendC {

// Lengths and gaps count blocks, except that DataCopyPad counts bytes for the length and for a gap in gm.
struct DataCopyParams {
    uint16_t blockCount = 1, blockLen = 0;
    union {
        uint16_t srcStride = 0, srcGap;
    };
    union {
        uint16_t dstStride = 0, dstGap;
    };

    DataCopyParams() = default;
    DataCopyParams(uint16_t count, uint16_t length, uint16_t sourceGap, uint16_t destinationGap)
        : blockCount(count), blockLen(length), srcStride(sourceGap), dstStride(destinationGap) {}
    void Put() const { sim::PutAll(blockCount, blockLen, srcStride, dstStride); }
};

struct DataCopyExtParams {
    using Gap = std::conditional_t<__NPU_ARCH__ == 3510, int64_t, uint32_t>;
    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    Gap srcStride = 0, dstStride = 0;
    uint32_t rsv = 0;

    DataCopyExtParams() = default;
    DataCopyExtParams(uint16_t count, uint32_t length, Gap sourceGap, Gap destinationGap, uint32_t)
        : blockCount(count), blockLen(length), srcStride(sourceGap), dstStride(destinationGap) {}
    void Put() const { sim::PutAll(blockCount, blockLen, srcStride, dstStride); }
};

struct DataCopyPadParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    uint64_t paddingValue = 0;
};

template <class T> struct DataCopyPadExtParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = {};

    DataCopyPadExtParams() = default;
    template <class U = T>
    DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, U value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(static_cast<T>(value)) {}
    void Put() const { sim::PutAll(isPad, leftPadding, rightPadding, sim::Scalar(paddingValue)); }
};

struct Nd2NzParams {
    using Stride = std::conditional_t<__NPU_ARCH__ == 3510, uint32_t, uint16_t>;
    uint16_t ndNum = 0, nValue = 0;
    Stride dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    Stride dstNzMatrixStride = 0;

    Nd2NzParams() = default;
    Nd2NzParams(uint16_t matrices, uint16_t rows, Stride columns, Stride sourceStride, Stride pitch,
                uint16_t columnStride, uint16_t rowStride, Stride destinationStride)
        : ndNum(matrices), nValue(rows), dValue(columns), srcNdMatrixStride(sourceStride), srcDValue(pitch),
          dstNzC0Stride(columnStride), dstNzNStride(rowStride), dstNzMatrixStride(destinationStride) {}
    void Put() const {
        sim::PutAll(ndNum, nValue, dValue, srcNdMatrixStride, srcDValue, dstNzC0Stride, dstNzNStride,
                    dstNzMatrixStride);
    }
};

template <uint8_t axes> struct NdDmaLoopInfo {
    uint64_t loopSrcStride[axes] = {};
    uint32_t loopDstStride[axes] = {}, loopSize[axes] = {};
    uint8_t loopLpSize[axes] = {}, loopRpSize[axes] = {};
};

template <class T, uint8_t axes> struct NdDmaParams {
    NdDmaLoopInfo<axes> loopInfo;
    T constantValue;
};

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xFFFF;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};

template <uint8_t axes> using MultiCopyLoopInfo = NdDmaLoopInfo<axes>;
template <class T, uint8_t axes> using MultiCopyParams = NdDmaParams<T, axes>;
using MultiCopyConfig = NdDmaConfig;

enum class PaddingMode { Normal, Compact };

#define SIM_DATA_COPY(To, From)                                                                                        \
    template <class T> void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count, SIM_SITE) {                 \
        sim::Describe(at, "DataCopy", "copy_count", dst, src, count);                                                  \
    }                                                                                                                  \
    template <class T> void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& params, SIM_SITE) {   \
        sim::Describe(at, "DataCopy", "copy", dst, src, params);                                                       \
    }
SIM_DATA_COPY(LocalTensor, GlobalTensor)
SIM_DATA_COPY(GlobalTensor, LocalTensor)
SIM_DATA_COPY(LocalTensor, LocalTensor)
#undef SIM_DATA_COPY

template <class T, class U>
    requires(!std::is_same_v<T, U>)
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params, SIM_SITE) {
    sim::Describe(at, "DataCopy", "copy", dst, src, params);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params, SIM_SITE) {
    sim::Describe(at, "DataCopy", "load_nz", dst, src, params);
}

template <class T, uint8_t axes, NdDmaConfig config = NdDmaConfig{}>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const NdDmaParams<T, axes>& params, SIM_SITE) {
    const NdDmaLoopInfo<axes>& loops = params.loopInfo;
    for (int axis = 0; axis < axes; ++axis) {
        const int left = config.loopLpSize == config.unsetPad ? loops.loopLpSize[axis] : config.loopLpSize;
        const int right = config.loopRpSize == config.unsetPad ? loops.loopRpSize[axis] : config.loopRpSize;
        if (left || right) sim::Refuse(at, "DataCopy", "with NdDmaParams that pad");
    }
    sim::Describe(at, "DataCopy", "load_strided", dst, src, loops.loopSize, loops.loopSrcStride, loops.loopDstStride);
}

inline void NdDmaDci() {} // the cache that it refreshes is not modelled

template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                 const DataCopyPadExtParams<T>& padding, SIM_SITE) {
    sim::Describe(at, "DataCopyPad", "load_padded", dst, src, mode, params, padding);
}
template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                 const DataCopyPadParams& padding, SIM_SITE) {
    sim::Describe(at, "DataCopyPad", "load_padded", dst, src, mode, params, padding.isPad, padding.leftPadding,
                  padding.rightPadding, sim::Scalar(sim::FromBits<T>(padding.paddingValue)));
}
template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params, SIM_SITE) {
    sim::Describe(at, "DataCopyPad", "store_padded", dst, src, mode, params);
}
template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params, SIM_SITE) {
    sim::Describe(at, "DataCopyPad", "store_padded", dst, src, mode, params);
}

template <class T, TPosition position = TPosition::MAX> void SetPadValue(T value, SIM_SITE) {
    sim::Describe(at, "SetPadValue", "set_pad_value", sim::Scalar(value));
}

} // namespace AscendC
