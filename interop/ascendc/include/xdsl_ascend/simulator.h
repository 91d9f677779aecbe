// How a call describes itself to the simulator. runtime.cpp does the talking.
//
// A description is a line of words: which function in calls/ reads it, the name that the user wrote, the place,
// and the arguments. `Adds(y, x, 1.0f, 64)` in line 7 of the first file is about
//
//     elementwise Adds 0:7 add L:f32:... L:f32:... S:f32:1065353216 C:64
#pragma once

#include "xdsl_ascend/types.h"

// The last parameter of every call, which is given the caller's file and line.
#define SIM_SITE ::AscendC::sim::Site at = ::AscendC::sim::Site::Here()

// The compiler's own variables for the running block and the number of blocks.
extern int64_t block_idx, block_num;

namespace AscendC {
class TPipe;
}

namespace AscendC::sim {

struct Site {
    const char* file;
    int line;

    explicit constexpr Site(const char* path = "", int number = 0) : file(path), line(number) {}
    static constexpr Site Here(const char* path = __builtin_FILE(), int number = __builtin_LINE()) {
        return Site(path, number);
    }
};

// What differs between the cores of a launch.
struct Core {
    int64_t block, blocks, subBlock, subBlocks;
    bool isCube, isVector;
    TPipe* pipe;
    int64_t control;
    uint64_t lastSum;
    int64_t img2colStride;
};

extern Core* core;
extern uint64_t tilingKey;

void Begin(const char* form, const char* name, Site at);
void PutWord(const char* word);
void PutField(const char* word);
void PutField(int64_t number);
void PutField(Site at);
void PutNumber(int64_t number);
// The call's one place in global memory. It goes last in the line, so that the rest repeats from tile to tile.
void PutAddress(const void* origin, const void* address);
void End();
// Ends the line, and waits until the simulator has executed it and all before it.
uint64_t EndAndWait();
// A device fault of this kind that the header itself has found.
[[noreturn]] void Fail(Site at, const char* name, const char* kind, const char* cause);
[[noreturn]] void Refuse(Site at, const char* name, const char* form);

template <class T> constexpr int BITS = sizeof(T) * 8;
template <> inline constexpr int BITS<int4b_t> = 4;
template <> inline constexpr int BITS<fp4x2_e2m1_t> = 4;
template <> inline constexpr int BITS<fp4x2_e1m2_t> = 4;

template <class T> constexpr int64_t Bytes(int64_t count) { return count * BITS<T> / 8; }

// The IR's spelling of an element type. Any other type counts as an integer of its size.
template <class T>
constexpr const char* ELEMENT = sizeof(T) == 1   ? (std::is_signed_v<T> ? "i8" : "ui8")
                                : sizeof(T) == 2 ? (std::is_signed_v<T> ? "i16" : "ui16")
                                : sizeof(T) == 4 ? (std::is_signed_v<T> ? "i32" : "ui32")
                                                 : (std::is_signed_v<T> ? "i64" : "ui64");
template <> inline constexpr const char* ELEMENT<half> = "f16";
template <> inline constexpr const char* ELEMENT<bfloat16_t> = "bf16";
template <> inline constexpr const char* ELEMENT<float> = "f32";
template <> inline constexpr const char* ELEMENT<double> = "f64";
template <> inline constexpr const char* ELEMENT<int4b_t> = "i4";
template <> inline constexpr const char* ELEMENT<hifloat8_t> = "!ascend.hif8";
template <> inline constexpr const char* ELEMENT<fp8_e4m3fn_t> = "f8E4M3FN";
template <> inline constexpr const char* ELEMENT<fp8_e5m2_t> = "f8E5M2";
template <> inline constexpr const char* ELEMENT<fp8_e8m0_t> = "f8E8M0FNU";
template <> inline constexpr const char* ELEMENT<fp4x2_e2m1_t> = "f4E2M1FN";
template <> inline constexpr const char* ELEMENT<fp4x2_e1m2_t> = "!ascend.f4e1m2";

template <class T> uint64_t ToBits(const T& value) {
    static_assert(sizeof(T) <= 8, "an element has at most 64 bits");
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    return bits;
}

template <class T> T FromBits(uint64_t bits) {
    static_assert(sizeof(T) <= 8, "an element has at most 64 bits");
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return value;
}

// A parameter whose type follows from the tensors, so that any number converts to it.
template <class T> using Like = std::type_identity_t<T>;

// One element, as opposed to a count or a stride.
struct Scalar {
    const char* element;
    uint64_t bits;

    template <class T> explicit Scalar(const T& value) : element(ELEMENT<T>), bits(ToBits(value)) {}
    void Put() const {
        PutWord("S");
        PutField(element);
        PutField(bits);
    }
};

template <class T> void Put(const T& argument) {
    if constexpr (std::is_class_v<T>) {
        argument.Put();
    } else if constexpr (std::is_convertible_v<T, const char*>) {
        PutWord(argument);
    } else if constexpr (std::is_array_v<T>) {
        for (const auto& each : argument) Put(each);
    } else {
        PutNumber(static_cast<int64_t>(argument));
    }
}

template <class... Arguments> void PutAll(const Arguments&... arguments) { (Put(arguments), ...); }

template <class... Arguments>
void Describe(Site at, const char* name, const char* form, const Arguments&... arguments) {
    Begin(form, name, at);
    (Put(arguments), ...);
    End();
}

template <class... Arguments> uint64_t Ask(Site at, const char* name, const char* form, const Arguments&... arguments) {
    Begin(form, name, at);
    (Put(arguments), ...);
    return EndAndWait();
}

} // namespace AscendC::sim
