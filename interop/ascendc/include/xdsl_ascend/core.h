// A core's identity, its modes, and its flags and barriers.
#pragma once

#include "xdsl_ascend/tensors.h"

// One program serves both kinds of core, so these are decided as it runs.
#define ASCEND_IS_AIC (::AscendC::sim::core->isCube)
#define ASCEND_IS_AIV (::AscendC::sim::core->isVector)
#define g_coreType (ASCEND_IS_AIV ? ::AscendC::AIV : ::AscendC::AIC)
#define ASCEND_IS_NOT_AIC (!ASCEND_IS_AIC)
#define ASCEND_IS_NOT_AIV (!ASCEND_IS_AIV)

// The vendor's compiler builds a source once with each of these. Left undefined, they would silently drop code.
#if !defined(__DAV_C220_VEC__) && !defined(__DAV_C220_CUBE__) && !defined(__DAV_VEC__) && !defined(__DAV_CUBE__)
#pragma GCC poison __DAV_C220_VEC__ __DAV_C220_CUBE__ __DAV_VEC__ __DAV_CUBE__
#endif

namespace AscendC {

constexpr int32_t AIC = 1, AIV = 2;

inline int64_t GetBlockNum() { return sim::core->blocks; }
inline int64_t GetSubBlockNum() { return sim::core->subBlocks; }
inline int64_t GetSubBlockIdx() { return sim::core->subBlock; }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
inline int64_t GetBlockIdx() { return sim::core->block * GetSubBlockNum() + GetSubBlockIdx(); }
inline int64_t GetSystemCycle(SIM_SITE) { return sim::Ask(at, "GetSystemCycle", "system_cycle"); }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }

// The library calls that need the system's part of the workspace are not here, so that part is empty.
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return workspace; }
inline void SetSysWorkspace(GM_ADDR) {}

namespace sim {

constexpr pipe_t Source(HardEvent event) { return static_cast<pipe_t>(static_cast<int>(event) / 8); }
constexpr pipe_t Destination(HardEvent event) { return static_cast<pipe_t>(static_cast<int>(event) % 8); }
constexpr HardEvent Event(pipe_t source, pipe_t destination) {
    return static_cast<HardEvent>(source * 8 + destination);
}

// A call that holds back S waits for the simulator, so that a raw pointer then finds what the other pipes wrote.
template <class... Arguments>
void Synchronise(bool stallsScalar, Site at, const char* name, const char* form, const Arguments&... arguments) {
    if (stallsScalar) {
        Ask(at, name, form, arguments...);
    } else {
        Describe(at, name, form, arguments...);
    }
}

inline void Set(Site at, const char* name, HardEvent event, int64_t id) {
    Describe(at, name, "set_flag", Source(event), Destination(event), id);
}
inline void Wait(Site at, const char* name, HardEvent event, int64_t id) {
    Synchronise(Destination(event) == PIPE_S, at, name, "wait_flag", Source(event), Destination(event), id);
}
inline void Barrier(Site at, const char* name, pipe_t pipe) {
    Synchronise(pipe == PIPE_ALL, at, name, "barrier", pipe);
}
// Orders two steps of a library call, with a flag that the kernel is not using.
inline void Order(Site at, const char* name, pipe_t earlier, pipe_t later) {
    Describe(at, name, "order", earlier, later);
}

constexpr int FLOAT_OVERFLOWS = 48, CAST_WRAPS = 59, GLOBAL_SATURATION = 60;

inline void SetControl(Site at, const char* name, int first, int last, uint64_t value) {
    const uint64_t field = (~0ULL >> (63 - last + first)) << first;
    core->control = (core->control & ~field) | (value << first & field);
    Describe(at, name, "control", core->control);
}

} // namespace sim

template <HardEvent event> void SetFlag(int32_t id, SIM_SITE) { sim::Set(at, "SetFlag", event, id); }
template <HardEvent event> void WaitFlag(int32_t id, SIM_SITE) { sim::Wait(at, "WaitFlag", event, id); }
template <pipe_t pipe> void PipeBarrier(SIM_SITE) { sim::Barrier(at, "PipeBarrier", pipe); }

template <pipe_t source, pipe_t destination> struct TQueSync {
    void SetFlag(TEventID id, SIM_SITE) { sim::Set(at, "SetFlag", sim::Event(source, destination), id); }
    void WaitFlag(TEventID id, SIM_SITE) { sim::Wait(at, "WaitFlag", sim::Event(source, destination), id); }
};

template <uint8_t mode, pipe_t pipe> void CrossCoreSetFlag(uint16_t id, SIM_SITE) {
    sim::Describe(at, "CrossCoreSetFlag", "set_cross_flag", pipe, mode, id);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S> void CrossCoreWaitFlag(uint16_t id, SIM_SITE) {
    sim::Synchronise(pipe == PIPE_S, at, "CrossCoreWaitFlag", "wait_cross_flag", pipe, mode, id);
}
template <bool vectorOnly = true> void SyncAll(SIM_SITE) { sim::Ask(at, "SyncAll", "sync_all", vectorOnly); }
// On a chip this form polls its workspace. Here it is the same barrier as the other, and leaves the workspace alone.
template <bool vectorOnly = true>
void SyncAll(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, int32_t usedCores = 0, SIM_SITE) {
    if (usedCores && usedCores != GetBlockNum() * GetSubBlockNum()) sim::Refuse(at, "SyncAll", "on some of the cores");
    SyncAll<vectorOnly>(at);
}

// Launches never overlap here, which these two only allow.
template <auto... options> void SetNextTaskStart() {}
template <auto... options> void WaitPreTaskEnd() {}

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class MemDsbT { ALL, DDR, UB, SEQ };

// No cache is modelled, so these only let the simulator catch up.
template <class T, CacheLine lines, DcciDst where = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>&, SIM_SITE) {
    sim::Ask(at, "DataCacheCleanAndInvalid", "catch_up");
}
template <MemDsbT memory> void DataSyncBarrier(SIM_SITE) { sim::Ask(at, "DataSyncBarrier", "catch_up"); }
inline void ICachePreLoad(int64_t) {}

#define SIM_ATOMIC(NAME, FUNCTION)                                                                                     \
    template <class T> void NAME(SIM_SITE) { sim::Describe(at, #NAME, "set_atomic", FUNCTION, sim::ELEMENT<T>); }
SIM_ATOMIC(SetAtomicAdd, "add")
SIM_ATOMIC(SetAtomicMax, "max")
SIM_ATOMIC(SetAtomicMin, "min")
SIM_ATOMIC(SetAtomicType, "same")
#undef SIM_ATOMIC
inline void SetAtomicNone(SIM_SITE) { sim::Describe(at, "SetAtomicNone", "clear_atomic"); }
inline void DisableDmaAtomic(SIM_SITE) { sim::Describe(at, "DisableDmaAtomic", "clear_atomic"); }

enum class SaturationMode { FLOAT = sim::FLOAT_OVERFLOWS, CAST = sim::CAST_WRAPS };

template <SaturationMode mode> void SetSaturationFlag(bool saturates, SIM_SITE) {
    sim::SetControl(at, "SetSaturationFlag", static_cast<int>(mode), static_cast<int>(mode), !saturates);
}
template <SaturationMode mode> bool GetSaturationFlag() { return !(sim::core->control >> static_cast<int>(mode) & 1); }
template <int8_t first, int8_t last> void SetCtrlSpr(int64_t value, SIM_SITE) {
    sim::SetControl(at, "SetCtrlSpr", first, last, value);
}
template <int8_t first, int8_t last> int64_t GetCtrlSpr() {
    return sim::core->control >> first & ~0ULL >> (63 - last + first);
}
template <int8_t first, int8_t last> void ResetCtrlSpr(SIM_SITE) {
    sim::SetControl(at, "ResetCtrlSpr", first, last, (1ULL << sim::GLOBAL_SATURATION) >> first);
}

inline void InitSocState(SIM_SITE) {
    sim::Describe(at, "InitSocState", "reset_modes");
    sim::SetControl(at, "InitSocState", sim::CAST_WRAPS, sim::CAST_WRAPS, 0);
}

} // namespace AscendC

// The compiler's own spellings, which many kernels use in place of the library's.
inline void set_flag(pipe_t source, pipe_t destination, int32_t id, SIM_SITE) {
    AscendC::sim::Set(at, "SetFlag", AscendC::sim::Event(source, destination), id);
}
inline void wait_flag(pipe_t source, pipe_t destination, int32_t id, SIM_SITE) {
    AscendC::sim::Wait(at, "WaitFlag", AscendC::sim::Event(source, destination), id);
}
inline void pipe_barrier(pipe_t pipe, SIM_SITE) { AscendC::sim::Barrier(at, "PipeBarrier", pipe); }
inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }
