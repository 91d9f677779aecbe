// What emitted kernels use besides Ascend C. A program gets only the paragraphs whose names it has.

template <class T, class Address> __aicore__ inline GlobalTensor<T> Global(Address address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

__aicore__ inline int64_t Smaller(int64_t a, int64_t b) { return a < b ? a : b; }

__aicore__ inline int64_t Larger(int64_t a, int64_t b) { return a > b ? a : b; }

__aicore__ inline int64_t DivideDown(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

__aicore__ inline int64_t DivideUp(int64_t a, int64_t b) { return a / b + (a % b != 0 && (a < 0) == (b < 0)); }

template <class T> __aicore__ inline T FromBits(uint64_t bits) {
    union {
        uint64_t bits;
        T value;
    } both = {bits};
    return both.value;
}

template <class T> __aicore__ inline uint64_t ToBits(T value) {
    union {
        uint64_t bits;
        T value;
    } both = {0};
    both.value = value;
    return both.bits;
}

// GetValue and SetValue reach global memory through a cache that copies and other cores do not see.
template <class T> __aicore__ inline void SyncCacheLine(GlobalTensor<T> element) {
    DataCacheCleanAndInvalid<T, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(element);
}

// The first bytes of a tensor. A library routine takes as many passes as its scratch makes necessary.
__aicore__ inline LocalTensor<uint8_t> Scratch(LocalTensor<uint8_t> tensor, uint32_t bytes) {
    tensor.SetSize(bytes);
    return tensor;
}

// Turns 16 rows of `src` into 16 columns of `dst`, `repeats` times. Pitches count elements, and steps blocks.
// A row of bytes is either half of a block.
template <class T>
__aicore__ inline void TransposeRows(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t dstPitch,
                                     int64_t srcPitch, uint8_t repeats, uint16_t dstStep, uint16_t srcStep) {
    const uint64_t to = (uint64_t)dst.GetPhyAddr(), from = (uint64_t)src.GetPhyAddr();
    constexpr int blocksInRow = sizeof(T) == 4 ? 2 : 1;
    uint64_t dstBlocks[16], srcBlocks[16];
    for (int i = 0; i < 16; ++i) {
        dstBlocks[i] = to / 32 * 32 + i / blocksInRow * dstPitch * sizeof(T) + i % blocksInRow * 32;
        srcBlocks[i] = from / 32 * 32 + i * srcPitch * sizeof(T);
    }
    if (repeats == 1) dstStep = srcStep = 0; // or else a lone repeat starts one step late
    const TransDataTo5HDParams params(to % 32 != 0, from % 32 != 0, repeats, dstStep, srcStep);
    TransDataTo5HD<T>(dstBlocks, srcBlocks, params);
}

constexpr DivConfig EXACT_DIV = {DivAlgo::PRECISION_0ULP_FTZ_FALSE};

constexpr SinConfig FULL_RANGE_SIN = {SinAlgo::RADIAN_REDUCTION};

constexpr CosConfig FULL_RANGE_COS = {CosAlgo::RADIAN_REDUCTION};

constexpr FixpipeConfig ROW_MAJOR_TO_UB = {CO2Layout::ROW_MAJOR, true};

constexpr FixpipeConfig COLUMN_MAJOR_TO_UB = {CO2Layout::COLUMN_MAJOR, true};

constexpr FixpipeConfig NZ_TO_UB = {CO2Layout::NZ, true};
