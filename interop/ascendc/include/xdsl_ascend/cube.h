// The calls of the cube side. A struct's `Put` lists its fields in the order that calls/cube.py takes them.
#pragma once

#include "xdsl_ascend/copies.h"

// A name with V takes one scale for each column. calls/cube.py only needs to know how a mode scales.
enum QuantMode_t {
    NoQuant,
    F322F16,
    F322BF16,
    DEQF16 = 16,
    QF322B8_PRE,
    REQ8,
    QF322F16_PRE,
    QF322BF16_PRE,
    QF322F32_PRE,
    QF322FP8_PRE,
    QF322HIF8_PRE,
    QS322BF16_PRE,
    VDEQF16 = 32,
    VQF322B8_PRE,
    VREQ8,
    VQF322F16_PRE,
    VQF322BF16_PRE,
    VQF322F32_PRE,
    VQF322FP8_PRE,
    VQF322HIF8_PRE,
    VQS322BF16_PRE,
};

namespace AscendC {

using ::QuantMode_t;

struct LoadData2DParams {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint8_t sid = 0;
    uint16_t dstGap = 0;
    bool ifTranspose = false;
    uint8_t addrMode = 0;

    LoadData2DParams() = default;
    LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t, uint16_t gap, bool transposes,
                     uint8_t descends)
        : startIndex(start), repeatTimes(repeats), srcStride(stride), dstGap(gap), ifTranspose(transposes),
          addrMode(descends) {}
    void Put() const { sim::PutAll(startIndex, repeatTimes, srcStride, dstGap, ifTranspose, addrMode); }
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2DParamsV2 {
    uint32_t mStartPosition = 0, kStartPosition = 0;
    uint16_t mStep = 0, kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;

    LoadData2DParamsV2() = default;
    LoadData2DParamsV2(uint32_t mStart, uint32_t kStart, uint16_t rows, uint16_t columns, int32_t sourceStride,
                       uint16_t destinationStride, bool transposes, uint8_t)
        : mStartPosition(mStart), kStartPosition(kStart), mStep(rows), kStep(columns), srcStride(sourceStride),
          dstStride(destinationStride), ifTranspose(transposes) {}
    void Put() const { sim::PutAll(mStartPosition, kStartPosition, mStep, kStep, srcStride, dstStride, ifTranspose); }
};

struct LoadData2dTransposeParams {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t addrMode = 0;

    void Put() const { sim::PutAll(startIndex, repeatTimes, srcStride, dstGap, dstFracGap, addrMode); }
};

template <class T> struct LoadData3DParamsV2 {
    uint8_t padList[PAD_SIZE] = {}; // left, right, top, bottom
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    T padValue = {};
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;

    void Put() const {
        sim::PutAll(l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt, strideW, strideH,
                    filterW + 256 * filterSizeW, filterH + 256 * filterSizeH, dilationFilterW, dilationFilterH,
                    enTranspose, enSmallK, sim::Scalar(padValue), padList);
    }
};

struct LoadDataRepeatParamWithStride {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
    uint16_t dstStride = 0;
};

template <class T> struct InitConstValueParams {
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = {};

    InitConstValueParams() = default;
    InitConstValueParams(uint16_t repeats, T value) : repeatTimes(repeats), blockNum(1), initValue(value) {}
    InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
    void Put() const { sim::PutAll(repeatTimes, blockNum, dstGap, sim::Scalar(initValue)); }
};

struct MmadParams {
    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, isBias = false, kDirectionAlign = false, disableGemv = false;

    MmadParams() = default;
    MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t flag, bool fromBias, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}
    void Put() const {
        sim::PutAll(m, n, k, unitFlag, cmatrixSource, cmatrixInitVal && !isBias, kDirectionAlign, disableGemv);
    }
};

enum class CO2Layout { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};
constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};
constexpr FixpipeConfig CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR};

namespace sim {

// What all parameters of Fixpipe have.
struct FixpipeFields {
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;

    void PutShared(int64_t pitch) const {
        PutAll(nSize, mSize, srcStride, pitch, reluEn, quantPre / 16, deqScalar, unitFlag, isChannelSplit);
    }
};

} // namespace sim

struct FixpipeParamsV220 : sim::FixpipeFields {
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;

    FixpipeParamsV220() = default;
    FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t sourceStride, uint32_t pitch, bool relu,
                      QuantMode_t mode = NoQuant, uint64_t scale = 0, uint16_t matrices = 1, uint16_t sourceStep = 0,
                      uint16_t step = 0, uint8_t flag = 0, bool splitsChannels = false)
        : FixpipeFields{n, m, sourceStride, pitch, relu, mode, scale, flag, splitsChannels}, ndNum(matrices),
          srcNdStride(sourceStep), dstNdStride(step) {}
    // Here the pitch of Nz counts blocks, and the source's matrix stride fractals.
    void Put(CO2Layout layout, int64_t elementSize) const {
        PutShared(int64_t{dstStride} * (layout == CO2Layout::NZ ? ONE_BLK_SIZE : elementSize));
        sim::PutAll(ndNum, srcNdStride * BLOCK_CUBE, dstNdStride, 0, 0);
    }
};
using FixpipeParamsM300 = FixpipeParamsV220;

struct Nz2NdParams {
    uint16_t ndNum = 1, srcNdStride = 0;
    uint32_t dstNdStride = 0;

    void Put() const { sim::PutAll(ndNum, srcNdStride, dstNdStride); }
};

struct Nz2DnParams {
    uint16_t dnNum = 1, srcNzMatrixStride = 0;
    uint32_t dstDnMatrixStride = 0;
    uint16_t srcNzC0Stride = 1;

    void Put() const { sim::PutAll(dnNum, srcNzMatrixStride, dstDnMatrixStride); }
};

template <CO2Layout format = CO2Layout::ROW_MAJOR> struct FixpipeParamsArch3510 : sim::FixpipeFields {
    uint8_t dualDstCtl = 0;
    bool subBlockId = false;
    std::conditional_t<format == CO2Layout::COLUMN_MAJOR, Nz2DnParams, Nz2NdParams> params;

    FixpipeParamsArch3510() = default;
    FixpipeParamsArch3510(uint16_t n, uint16_t m, uint16_t sourceStride, uint32_t pitch)
        : FixpipeFields{n, m, sourceStride, pitch} {}
    void Put(CO2Layout, int64_t elementSize) const {
        PutShared(dstStride * elementSize);
        sim::PutAll(params, dualDstCtl, subBlockId);
    }
};
template <CO2Layout format = CO2Layout::ROW_MAJOR> using FixpipeParamsC310 = FixpipeParamsArch3510<format>;

struct DataCopyCO12DstParams : sim::FixpipeFields {
    uint8_t sid = 0, reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;

    DataCopyCO12DstParams() = default;
    DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t pitch, uint16_t sourceStride, QuantMode_t mode, uint8_t relu,
                          bool splitsChannels, bool isRowMajor)
        : FixpipeFields{n, m, sourceStride, pitch, false, mode}, reluPre(relu), channelSplit(splitsChannels),
          nz2ndEn(isRowMajor) {}
    void Put() const {
        sim::PutAll(nSize, mSize, srcStride, dstStride, reluPre, quantPre / 16, unitFlag, channelSplit, nz2ndEn);
    }
};

enum class BlockMode { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX };
enum class DeqScale { DEQ_NONE, DEQ, DEQ8, DEQ16 };

struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    uint8_t sidStoreMode = 0;
    bool isRelu = false;
};

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params, SIM_SITE) {
    sim::Describe(at, "LoadData", "load_2d", dst, src, params);
}
template <class T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& params, SIM_SITE) {
    sim::Describe(at, "LoadData", "load_2d", dst, src, params);
}
template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParamsV2& params, SIM_SITE) {
    sim::Describe(at, "LoadData", "load_2d_v2", dst, src, params);
}
template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<T>& params, SIM_SITE) {
    sim::Describe(at, "LoadData", "img2col", dst, src, params);
}
inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& params, SIM_SITE) {
    if (params.repeatTime != 1) sim::Refuse(at, "SetLoadDataRepeatWithStride", "with a repeatTime other than 1");
    sim::core->img2colStride = params.dstStride;
}
template <class T>
void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<T>& params,
                        SIM_SITE) {
    const bool turns = params.enTranspose || sim::MemoryOf(dst.place.buffer.position) == Hardware::L0B;
    if (sim::core->img2colStride != ((turns ? params.kExtension : params.mExtension) + 15) / 16) {
        sim::Refuse(at, "LoadDataWithStride", "with a dstStride that does not lay the fractals densely");
    }
    sim::Describe(at, "LoadDataWithStride", "img2col", dst, src, params);
}
template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params, SIM_SITE) {
    sim::Describe(at, "LoadDataWithTranspose", "load_transposed", dst, src, params);
}

template <class T> void Fill(const LocalTensor<T>& dst, const InitConstValueParams<T>& params, SIM_SITE) {
    sim::Describe(at, "Fill", "fill_matrix", dst, params);
}
template <class T> void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& params, SIM_SITE) {
    sim::Describe(at, "InitConstValue", "fill_matrix", dst, params);
}

template <class T, class U>
void BroadCastVecToMM(const LocalTensor<T>& dst, const LocalTensor<U>& src, int32_t bursts, uint8_t fractals,
                      uint8_t srcGap, uint8_t dstGap, SIM_SITE) {
    sim::Describe(at, "BroadCastVecToMM", "preload_l0c", dst, src, bursts, fractals, srcGap, dstGap);
}

template <class T, class U, class S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<S>& b, const MmadParams& params,
          SIM_SITE) {
    sim::Describe(at, "Mmad", "mmad", dst, a, b, params);
}
template <class T, class U, class S, class V>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<S>& b, const LocalTensor<V>& bias,
          const MmadParams& params, SIM_SITE) {
    sim::Describe(at, "Mmad", "mmad", dst, a, b, params, bias);
}

enum class HF32Mode { DISABLE, ENABLE };
enum class HF32TransMode { NEAREST_EVEN, NEAREST_ZERO };

template <class Mode> void SetHF32Mode(Mode isOn, SIM_SITE) { sim::Describe(at, "SetHF32Mode", "set_hf32", isOn); }
template <class Mode> void SetHF32TransMode(Mode tiesToZero, SIM_SITE) {
    sim::Describe(at, "SetHF32TransMode", "set_hf32_ties", tiesToZero);
}

// The optional tensor in L1 has a scale for each column.
template <class T, class U, FixpipeConfig config = CFG_ROW_MAJOR, template <class> class To,
          class Params = FixpipeParamsV220>
void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const Params& params, SIM_SITE) {
    sim::Begin("fixpipe", "Fixpipe", at);
    sim::PutAll(dst, src, config.format);
    params.Put(config.format, sizeof(T));
    sim::End();
}
template <class T, class U, FixpipeConfig config = CFG_ROW_MAJOR, template <class> class To, class Params>
    requires std::is_base_of_v<sim::FixpipeFields, Params>
void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, const Params& params,
             SIM_SITE) {
    sim::Describe(at, "Fixpipe", "load_scales", scales, params.nSize);
    Fixpipe<T, U, config>(dst, src, params, at);
}

template <class T, class U, template <class> class To>
void DataCopy(const To<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params, SIM_SITE) {
    sim::Describe(at, "DataCopy", "copy_sums", dst, src, params);
}
template <class T> void SetFixPipeConfig(const LocalTensor<T>& scales, bool = false, SIM_SITE) {
    sim::Describe(at, "SetFixPipeConfig", "set_scales", scales);
}
inline void SetFixpipePreQuantFlag(uint64_t scale, SIM_SITE) {
    sim::Describe(at, "SetFixpipePreQuantFlag", "set_scale", scale);
}
inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t sourceStride, uint32_t destinationStride, SIM_SITE) {
    sim::Describe(at, "SetFixpipeNz2ndFlag", "set_matrices", matrices,
                  sourceStride * (__NPU_ARCH__ == 3510 ? 1 : BLOCK_CUBE), destinationStride);
}

template <class T, class U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params,
              const DataCopyEnhancedParams& enhanced, SIM_SITE) {
    if (enhanced.blockMode == BlockMode::BLOCK_MODE_NORMAL) return DataCopy(dst, src, params, at);
    sim::Describe(at, "DataCopy", "copy_l0c", dst, src, params, enhanced.deqScale, enhanced.deqValue, enhanced.isRelu);
}

} // namespace AscendC
