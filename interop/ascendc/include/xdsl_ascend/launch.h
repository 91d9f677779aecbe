// Kernels and their launches, and tiling data. source.py rewrites the user's text to call what is in `sim` here.
#pragma once

#include "xdsl_ascend/simulator.h"

// Each is a number of cube cores times 4, plus one of vector cores, plus 16 if the launch is mixed.
enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY = 1,
    KERNEL_TYPE_AIC_ONLY = 4,
    KERNEL_TYPE_MIX_AIV_1_0 = 17,
    KERNEL_TYPE_MIX_AIC_1_0 = 20,
    KERNEL_TYPE_MIX_AIC_1_1 = 21,
    KERNEL_TYPE_MIX_AIC_1_2 = 22,
    KERNEL_TYPE_AICORE = 0,
};

#define TILING_KEY_VAR (::AscendC::sim::tilingKey)
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define REGISTER_TILING_FOR_TILINGKEY(condition, Struct)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, pointer) Struct name = ::AscendC::sim::ReadTiling<Struct>(pointer)
#define GET_TILING_DATA(name, pointer) GET_TILING_DATA_WITH_STRUCT(SIM_TILING_STRUCT, name, pointer)
#define GET_TILING_DATA_MEMBER(Struct, member, name, pointer)                                                          \
    auto name = ::AscendC::sim::ReadTiling<Struct>(pointer).member

namespace AscendC::sim {

constexpr int Mixed(int cubes, int vectors) { return 16 + 4 * cubes + vectors; }

template <class Struct> Struct ReadTiling(const void* pointer, SIM_SITE) {
    Begin("tiling_data", "GET_TILING_DATA", at);
    PutNumber(sizeof(Struct));
    PutAddress(pointer, pointer);
    EndAndWait();
    return *static_cast<const Struct*>(pointer);
}

// What stands between `<<<` and `>>>`, for the next kernel that is called.
void Configure(int64_t blocks, ...);

// A parameter of a kernel, so that messages can call an allocation by its name.
struct Parameter {
    const char* name = nullptr;
    const void* address = nullptr;

    Parameter() = default;
    template <class T> Parameter(const char* spelling, const T& value) : name(spelling) {
        if constexpr (std::is_pointer_v<T>) address = (const void*)value;
    }
};

void RunCores(Site at, const char* name, int type, const Parameter* parameters, void (*run)(void*), void* body);

// Runs a kernel's body once for each core, each with its own copy of the arguments.
template <class Body> void Launch(Site at, const char* name, int type, const Parameter* parameters, Body body) {
    RunCores(at, name, type, parameters, [](void* shared) { Body (*static_cast<Body*>(shared))(); }, &body);
}

// The rest lets Python launch a kernel of a source that has no `main`.
extern void (*exposed)();

void Receive(void* bytes, size_t size);
void* ReceivePointer();
void ReceiveConfiguration();

template <class T> void PutParameterType() {
    PutWord(std::is_pointer_v<T>                                     ? "pointer"
            : !std::is_convertible_v<T, float> && !std::is_enum_v<T> ? "struct"
            : std::is_same_v<T, bool>                                ? "i1"
                                                                     : ELEMENT<T>);
    PutField(sizeof(T));
}

template <class T> T ReceiveArgument() {
    if constexpr (std::is_pointer_v<T>) {
        return static_cast<T>(ReceivePointer());
    } else {
        alignas(T) unsigned char bytes[sizeof(T)];
        Receive(bytes, sizeof(T));
        return *reinterpret_cast<T*>(bytes);
    }
}

template <class... Types> void LaunchForPython(void (*kernel)(Types...)) {
    Begin("signature", "kernel", Site());
    (PutParameterType<std::remove_cvref_t<Types>>(), ...);
    EndAndWait();
    ReceiveConfiguration();
    // Braces evaluate their elements in order, which the parentheses of a call do not promise.
    struct InOrder {
        InOrder(void (*callee)(Types...), std::remove_cvref_t<Types>... arguments) { callee(arguments...); }
    } call{kernel, ReceiveArgument<std::remove_cvref_t<Types>>()...};
}

} // namespace AscendC::sim
