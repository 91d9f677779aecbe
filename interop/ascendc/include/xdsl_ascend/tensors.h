// Views of global and on-chip memory.
#pragma once

#include "xdsl_ascend/simulator.h"

namespace AscendC {

namespace sim {

constexpr Hardware MemoryOf(TPosition position) {
    switch (position) {
    case TPosition::GM: return Hardware::GM;
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::TSCM: return Hardware::L1;
    case TPosition::A2: return Hardware::L0A;
    case TPosition::B2: return Hardware::L0B;
    case TPosition::CO1: return Hardware::L0C;
    case TPosition::C2: return SIM_BT_BYTES ? Hardware::BIAS : Hardware::L0C;
    case TPosition::C2PIPE2GM: return Hardware::FIXBUF;
    default: return Hardware::UB;
    }
}

// The bytes that a tensor and all of its views may touch.
struct Buffer {
    TPosition position = TPosition::GM; // until it has been given memory
    int64_t address = 0, size = 0;
    Site declared = Site();
    int copy = -1; // which buffer of a queue that has several
};

// A place in a buffer, with the type of the elements there.
struct Place {
    const char* element = "";
    Buffer buffer;
    int64_t offset = 0;

    void Put() const {
        PutWord("L");
        PutField(element);
        PutField(offset);
        PutField(static_cast<int64_t>(MemoryOf(buffer.position)));
        PutField(buffer.address);
        PutField(buffer.size);
        PutField(buffer.copy);
        PutField(buffer.declared);
    }
};

// What `tensor(i)` gives: it reads or writes the element, as it is used.
template <class T, class Tensor> struct ElementReference {
    Tensor tensor;
    Site at;

    operator T() const { return tensor.GetValue(0, at); }
    void operator=(T value) const { tensor.SetValue(0, value, at); }
    void operator=(const ElementReference& other) const { *this = static_cast<T>(other); }
    void operator+=(T value) const { *this = static_cast<T>(*this) + value; }
};

} // namespace sim

template <class T> class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() = default;
    LocalTensor(TPosition position, uint32_t address, uint32_t count, SIM_SITE)
        : LocalTensor(sim::Buffer{position, address, (sim::Bytes<T>(count) + 31) / 32 * 32, at}, 0,
                      sim::Bytes<T>(count)) {}
    explicit LocalTensor(const sim::Buffer& buffer, int64_t offset, int64_t bytes)
        : place{sim::ELEMENT<T>, buffer, offset}, length(bytes) {}

    LocalTensor operator[](int64_t index) const {
        const int64_t skipped = sim::Bytes<T>(index);
        return LocalTensor(place.buffer, place.offset + skipped, length - skipped);
    }
    template <class U> LocalTensor<U> ReinterpretCast() const {
        return LocalTensor<U>(place.buffer, place.offset, length);
    }

    T GetValue(int64_t index, SIM_SITE) const {
        return sim::FromBits<T>(sim::Ask(at, "GetValue", "read", (*this)[index]));
    }
    template <class U = T> void SetValue(int64_t index, U value, SIM_SITE) const {
        sim::Describe(at, "SetValue", "write", (*this)[index], sim::Scalar(static_cast<T>(value)));
    }
    sim::ElementReference<T, LocalTensor> operator()(int64_t index, SIM_SITE) const { return {(*this)[index], at}; }

    uint32_t GetSize() const { return length * 8 / sim::BITS<T>; }
    uint32_t GetLength() const { return length; }
    void SetSize(uint32_t count) { length = sim::Bytes<T>(count); }
    void SetBufferLen(uint32_t bytes) { length = bytes; }
    int32_t GetPosition() const { return static_cast<int32_t>(place.buffer.position); }
    uint64_t GetPhyAddr(uint32_t index = 0) const { return place.buffer.address + place.offset + sim::Bytes<T>(index); }

    void Put() const { place.Put(); }

    sim::Place place = {sim::ELEMENT<T>, {}, 0};

private:
    int64_t length = 0;
};

template <class T> class GlobalTensor {
public:
    using PrimType = T;

    void SetGlobalBuffer(const T* buffer, uint64_t count = 0) {
        origin = start = reinterpret_cast<const uint8_t*>(buffer);
        size = count;
    }
    template <CacheRwMode access = CacheRwMode::RW> void SetL2CacheHint(CacheMode mode) {
        if (access != CacheRwMode::WRITE) bypassesL2 = mode == CacheMode::CACHE_MODE_DISABLE;
    }

    GlobalTensor operator[](int64_t index) const {
        GlobalTensor view = *this;
        view.start += sim::Bytes<T>(index);
        view.size -= size ? index : 0;
        return view;
    }
    template <class U> GlobalTensor<U> ReinterpretCast() const {
        return {origin, start, size * sim::BITS<T> / sim::BITS<U>, bypassesL2};
    }

    T GetValue(int64_t index, SIM_SITE) const {
        return sim::FromBits<T>(sim::Ask(at, "GetValue", "read", (*this)[index]));
    }
    void SetValue(int64_t index, T value, SIM_SITE) const {
        sim::Describe(at, "SetValue", "write", (*this)[index], sim::Scalar(value));
    }
    sim::ElementReference<T, GlobalTensor> operator()(int64_t index, SIM_SITE) const { return {(*this)[index], at}; }

    uint64_t GetSize() const { return size; }
    T* GetPhyAddr(uint64_t index = 0) const {
        return reinterpret_cast<T*>(const_cast<uint8_t*>(start + sim::Bytes<T>(index)));
    }

    void Put() const {
        sim::PutWord("G");
        sim::PutField(sim::ELEMENT<T>);
        sim::PutField(bypassesL2);
        sim::PutAddress(origin, start);
    }

    // `origin` says which allocation is meant, however far an index strays from it.
    const uint8_t *origin = nullptr, *start = nullptr;
    uint64_t size = 0;
    bool bypassesL2 = false;
};

// Hands out one memory upwards from 0, for kernels that do without a TPipe.
template <Hardware memory = Hardware::UB> class LocalMemAllocator {
    static constexpr TPosition POSITIONS[] = {TPosition::GM, TPosition::VECCALC, TPosition::A1, TPosition::A2,
                                              TPosition::B2, TPosition::CO1,     TPosition::C2, TPosition::C2PIPE2GM};
    static constexpr TPosition USUAL = POSITIONS[static_cast<int>(memory)];

public:
    uint32_t GetCurAddr() const { return next; }

    template <TPosition position, class T> LocalTensor<T> Alloc(uint32_t count, SIM_SITE) {
        static_assert(sim::MemoryOf(position) == memory, "this position is not in the allocator's memory");
        LocalTensor<T> tensor(position, next, count, at);
        next += tensor.place.buffer.size;
        return tensor;
    }
    template <TPosition position, class T, uint32_t count> LocalTensor<T> Alloc(SIM_SITE) {
        return Alloc<position, T>(count, at);
    }
    template <class T> LocalTensor<T> Alloc(uint32_t count, SIM_SITE) { return Alloc<USUAL, T>(count, at); }
    template <class T, uint32_t count> LocalTensor<T> Alloc(SIM_SITE) { return Alloc<USUAL, T>(count, at); }

private:
    uint32_t next = 0;
};

} // namespace AscendC
