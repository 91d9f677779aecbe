// TPipe and its queues and buffers: they choose addresses and event ids, and describe the flags that they stand for.
#pragma once

#include "xdsl_ascend/core.h"

namespace AscendC {

namespace sim {

constexpr int MOST_BUFFERS = 64, EVENT_IDS = 8, MEMORIES = 8;

// One buffer of a queue, with the flag that is pending on it, if any.
struct Slot {
    Buffer buffer;
    bool isFree = true;
    int queuedAs = -1; // its number among all that were ever queued, while it is in the queue
    HardEvent event = {};
    int eventId = -1;
};

// The pipe that fills a buffer at this position, and the one that empties it.
constexpr pipe_t Producer(TPosition position) {
    switch (MemoryOf(position)) {
    case Hardware::L0A:
    case Hardware::L0B:
    case Hardware::BIAS: return PIPE_MTE1;
    case Hardware::L0C: return PIPE_M;
    case Hardware::FIXBUF: return PIPE_FIX;
    case Hardware::UB: return position == TPosition::VECIN ? PIPE_MTE2 : PIPE_V;
    default: return PIPE_MTE2;
    }
}

constexpr pipe_t Consumer(TPosition position) {
    switch (MemoryOf(position)) {
    case Hardware::L1: return PIPE_MTE1;
    case Hardware::L0A:
    case Hardware::L0B:
    case Hardware::BIAS: return PIPE_M;
    case Hardware::L0C: return SIM_FIX_BYTES ? PIPE_FIX : PIPE_V;
    case Hardware::FIXBUF: return PIPE_FIX;
    case Hardware::UB: return position == TPosition::VECOUT || position == TPosition::CO2 ? PIPE_MTE3 : PIPE_V;
    default: return PIPE_MTE3;
    }
}

// The position that holds the buffers of a queue between two.
constexpr TPosition Holder(TPosition source, TPosition destination) {
    return destination == TPosition::GM || MemoryOf(source) == Hardware::L0C ? source : destination;
}

constexpr HardEvent Forward(TPosition source, TPosition destination) {
    const TPosition holder = Holder(source, destination);
    return Event(Producer(MemoryOf(source) == MemoryOf(holder) ? source : holder), Consumer(holder));
}

class Queue;
class Pool;

class Scratch {
public:
    template <class T> LocalTensor<T> Get() const { return LocalTensor<T>(buffer, 0, buffer.size); }
    template <class T> LocalTensor<T> Get(uint32_t count) const { return GetWithOffset<T>(count, 0); }
    template <class T> LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offset) const {
        return LocalTensor<T>(buffer, offset, Bytes<T>(count));
    }

protected:
    explicit Scratch(TPosition where) : position(where) {}

private:
    friend class Pool;
    TPosition position;
    Buffer buffer;
};

// Gives out the addresses of each memory in order. A TPipe has all of them, and a TBufPool a range of one.
class Pool {
public:
    Pool() = default;
    Pool(const Pool&) = delete;

    bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, SIM_SITE);
    bool InitBuffer(Scratch& scratch, uint32_t bytes, SIM_SITE) {
        scratch.buffer = TakeSlots(at, scratch.position, 1, bytes)->buffer;
        return true;
    }
    template <class Inner> bool InitBufPool(Inner& pool, uint32_t bytes, SIM_SITE) {
        pool.Give(Take(at, Inner::POSITION, 1, bytes));
        return true;
    }
    template <class Inner, class Other> bool InitBufPool(Inner& pool, uint32_t bytes, Other& shared, SIM_SITE) {
        if (bytes > shared.range.size)
            Fail(at, "InitBufPool", "out-of-bounds", "is longer than the pool that it shares");
        pool.Give({Inner::POSITION, shared.range.address, bytes, at});
        return true;
    }

    int64_t End(Hardware memory) const { return next[static_cast<int>(memory)]; }

protected:
    // Waits for the flags of buffers that were freed and not taken again, and forgets all buffers.
    void Drain(Site at, const char* name);

    void Give(const Buffer& bytes) {
        range = bytes;
        next[static_cast<int>(MemoryOf(range.position))] = range.address;
    }

    Buffer range;

private:
    Buffer Take(Site at, TPosition position, int count, int64_t bytes) {
        int64_t& address = next[static_cast<int>(MemoryOf(position))];
        const Buffer first = {position, address, (bytes + 31) / 32 * 32, at};
        address += first.size * count;
        if (range.position == TPosition::GM) {
            Describe(at, "InitBuffer", "reserve", Place{"ui8", first, 0}, count);
        } else if (address > range.address + range.size) {
            Fail(at, "InitBuffer", "out-of-bounds", "asks for more than is left of its TBufPool");
        }
        return first;
    }

    Slot* TakeSlots(Site at, TPosition position, int count, int64_t bytes) {
        if (count < 1) Fail(at, "InitBuffer", "limit", "asks for no buffers, and a queue needs 1 or more");
        if (used + count > MOST_BUFFERS) Fail(at, "InitBuffer", "limit", "takes the kernel past its 64 buffers");
        Buffer buffer = Take(at, position, count, bytes);
        for (int copy = 0; copy < count; ++copy, buffer.address += buffer.size) {
            buffer.copy = count > 1 ? copy : -1;
            slots[used++] = Slot{buffer};
        }
        return slots + used - count;
    }

    int64_t next[MEMORIES] = {};
    Slot slots[MOST_BUFFERS];
    int used = 0;
};

} // namespace sim

class TPipe : public sim::Pool {
public:
    TPipe(SIM_SITE) : declared(at) { Init(); }
    ~TPipe() {
        if (isLive) Destroy(declared);
    }

    void Init() {
        sim::core->pipe = this;
        isLive = true;
    }
    void Reset(SIM_SITE) {
        Init();
        Drain(at, "TPipe");
        sim::Barrier(at, "TPipe", PIPE_ALL);
        for (uint8_t& each : takenIds) each = 0;
    }
    void Destroy(SIM_SITE) {
        Reset(at);
        isLive = false;
        if (sim::core->pipe == this) sim::core->pipe = nullptr;
    }

    TEventID FetchEventID(HardEvent event, SIM_SITE) { return FreeId(at, "FetchEventID", event); }
    template <HardEvent event> TEventID FetchEventID(SIM_SITE) { return FetchEventID(event, at); }
    template <HardEvent event> TEventID AllocEventID(SIM_SITE) { return TakeId(at, "AllocEventID", event); }
    template <HardEvent event> void ReleaseEventID(TEventID id) { ReleaseId(event, id); }

    // Sets a flag for a buffer. Within one pipe, there is none to set.
    void Signal(sim::Site at, const char* name, sim::Slot& slot, HardEvent event) {
        if (sim::Source(event) == sim::Destination(event)) return;
        slot.event = event;
        slot.eventId = TakeId(at, name, event);
        sim::Set(at, name, event, slot.eventId);
    }
    void Await(sim::Site at, const char* name, sim::Slot& slot) {
        if (slot.eventId < 0) return;
        sim::Wait(at, name, slot.event, slot.eventId);
        ReleaseId(slot.event, slot.eventId);
        slot.eventId = -1;
    }

private:
    TEventID FreeId(sim::Site at, const char* name, HardEvent event) {
        const int id = __builtin_ctz(~takenIds[static_cast<int>(event)]);
        if (id >= sim::EVENT_IDS)
            sim::Fail(at, name, "limit", "needs an event id, and all 8 between its pipes are taken");
        return id;
    }
    TEventID TakeId(sim::Site at, const char* name, HardEvent event) {
        const TEventID id = FreeId(at, name, event);
        takenIds[static_cast<int>(event)] |= 1 << id;
        return id;
    }
    void ReleaseId(HardEvent event, int id) { takenIds[static_cast<int>(event)] &= ~(1 << id); }

    sim::Site declared;
    uint8_t takenIds[64] = {};
    bool isLive = false;
};

} // namespace AscendC

inline AscendC::TPipe* GetTPipePtr(SIM_SITE) {
    if (!AscendC::sim::core->pipe)
        AscendC::sim::Fail(at, "GetTPipePtr", "uninitialised", "is called while there is no TPipe");
    return AscendC::sim::core->pipe;
}

namespace AscendC {

using ::GetTPipePtr;

namespace sim {

class Queue {
public:
    template <class T> LocalTensor<T> AllocTensor(SIM_SITE) {
        if (!count) Fail(at, "AllocTensor", "uninitialised", "uses a queue that InitBuffer has given no buffers");
        for (int tried = 0; tried < count; ++tried) {
            Slot& slot = slots[cursor];
            cursor = (cursor + 1) % count;
            if (!slot.isFree) continue;
            slot.isFree = false;
            GetTPipePtr(at)->Await(at, "AllocTensor", slot);
            return LocalTensor<T>(slot.buffer, 0, slot.buffer.size);
        }
        Fail(at, "AllocTensor", "deadlock", "finds every buffer of its queue in use; call FreeTensor first");
    }
    template <class T> void AllocTensor(LocalTensor<T>& tensor, SIM_SITE) { tensor = AllocTensor<T>(at); }

    template <class T> bool EnQue(const LocalTensor<T>& tensor, SIM_SITE) { return Push(at, tensor.place, forward); }
    template <TPosition source, TPosition destination, class T> bool EnQue(const LocalTensor<T>& tensor, SIM_SITE) {
        return Push(at, tensor.place, Forward(source, destination));
    }

    template <class T> LocalTensor<T> DeQue(SIM_SITE) {
        Slot* oldest = nullptr;
        for (Slot* slot = slots; slot != slots + count; ++slot) {
            if (slot->queuedAs >= 0 && (!oldest || slot->queuedAs < oldest->queuedAs)) oldest = slot;
        }
        if (!oldest) Fail(at, "DeQue", "deadlock", "finds its queue empty; call EnQue first");
        Pop(at, *oldest);
        return LocalTensor<T>(oldest->buffer, 0, oldest->buffer.size);
    }
    template <TPosition source, TPosition destination, class T> LocalTensor<T> DeQue(SIM_SITE) { return DeQue<T>(at); }
    template <class T> void DeQue(LocalTensor<T>& tensor, SIM_SITE) { tensor = DeQue<T>(at); }

    template <class T> void FreeTensor(const LocalTensor<T>& tensor, SIM_SITE) {
        Slot& slot = Held(at, "FreeTensor", tensor.place);
        slot.isFree = true;
        GetTPipePtr(at)->Signal(at, "FreeTensor", slot, Event(Destination(forward), Source(forward)));
    }
    void FreeAllEvent(SIM_SITE) {
        for (int each = 0; each < count; ++each) {
            if (slots[each].isFree) GetTPipePtr(at)->Await(at, "FreeAllEvent", slots[each]);
        }
    }

    int32_t GetTensorCountInQue() const { return queued; }
    bool HasTensorInQue() const { return queued > 0; }
    bool VacantInQue() const { return queued < depth; }
    bool HasIdleBuffer() const {
        for (int each = 0; each < count; ++each) {
            if (slots[each].isFree) return true;
        }
        return false;
    }

protected:
    Queue(TPosition source, TPosition destination, int most)
        : position(Holder(source, destination)), forward(Forward(source, destination)), depth(most) {}

private:
    friend class Pool;

    // The slot of a tensor that the kernel holds: allocated from this queue, and neither queued nor freed since.
    Slot& Held(Site at, const char* name, const Place& place) {
        for (Slot* slot = slots; slot != slots + count; ++slot) {
            if (slot->buffer.address != place.buffer.address || slot->buffer.position != place.buffer.position)
                continue;
            if (slot->isFree) Fail(at, name, "flag", "is given a tensor that has been freed already");
            if (slot->queuedAs >= 0) Fail(at, name, "flag", "is given a tensor that is still queued; call DeQue first");
            return *slot;
        }
        Fail(at, name, "out-of-bounds", "is given a tensor that is not from this queue");
    }
    bool Push(Site at, const Place& place, HardEvent event) {
        Slot& slot = Held(at, "EnQue", place);
        if (depth && queued == depth) Fail(at, "EnQue", "limit", "finds its queue full; raise the queue's depth");
        slot.queuedAs = pushes++;
        ++queued;
        GetTPipePtr(at)->Signal(at, "EnQue", slot, event);
        return true;
    }
    void Pop(Site at, Slot& slot) {
        slot.queuedAs = -1;
        --queued;
        GetTPipePtr(at)->Await(at, "DeQue", slot);
    }

    TPosition position;
    HardEvent forward;
    Slot* slots = nullptr;
    int depth, count = 0, cursor = 0, queued = 0, pushes = 0;
};

inline bool Pool::InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, Site at) {
    queue.slots = TakeSlots(at, queue.position, count, bytes);
    queue.count = count;
    queue.cursor = queue.queued = 0;
    return true;
}

inline void Pool::Drain(Site at, const char* name) {
    for (int each = 0; each < used; ++each) {
        if (slots[each].isFree) GetTPipePtr(at)->Await(at, name, slots[each]);
    }
    used = 0;
    for (int64_t& address : next) address = 0;
    Give(range);
}

} // namespace sim

template <TPosition source, TPosition destination, int32_t most, auto config = 0> struct TQueBind : sim::Queue {
    TQueBind() : Queue(source, destination, most) {}
};

template <TPosition position, int32_t most, auto config = 0> struct TQue : TQueBind<position, position, most> {};

template <TPosition where = TPosition::VECCALC> struct TBuf : sim::Scratch {
    TBuf() : Scratch(where) {}
};

template <TPosition position, uint32_t buffers = 4> struct TBufPool : sim::Pool {
    static constexpr TPosition POSITION = position;

    void Reset(SIM_SITE) { Drain(at, "TBufPool"); }
};

} // namespace AscendC
