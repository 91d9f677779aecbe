// The host calls that a stand-alone Ascend C program makes. All work is done by the time that its call returns.
#pragma once

#include "xdsl_ascend/simulator.h"

#include <cstdlib>

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000;
constexpr aclError ACL_ERROR_BAD_ALLOC = 200000;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT,
};

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy policy, SIM_SITE);
aclError aclrtFree(void* pointer, SIM_SITE);
aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind, SIM_SITE);
aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size, SIM_SITE);

inline aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind,
                                 aclrtStream, SIM_SITE) {
    return aclrtMemcpy(to, room, from, size, kind, at);
}
inline aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t size, aclrtStream, SIM_SITE) {
    return aclrtMemset(to, room, value, size, at);
}
inline aclError aclrtMallocHost(void** pointer, size_t size) {
    *pointer = calloc(size ? size : 1, 1);
    return *pointer ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
inline aclError aclrtFreeHost(void* pointer) {
    free(pointer);
    return ACL_SUCCESS;
}

// There is one device and one order of work, so a handle only has to differ from null.
inline aclError aclrtCreateStream(aclrtStream* stream) {
    *stream = stream;
    return ACL_SUCCESS;
}
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) { return aclrtCreateStream(context); }
inline aclError aclrtGetDeviceCount(uint32_t* count) {
    *count = 1;
    return ACL_SUCCESS;
}
inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }

// A fault ends the program, so there is never an error to ask about.
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return nullptr; }

inline float aclFloat16ToFloat(aclFloat16 bits) { return AscendC::sim::FromBits<half>(bits); }
inline aclFloat16 aclFloatToFloat16(float value) { return AscendC::sim::ToBits(static_cast<half>(value)); }
