// Device 0, with one stream and the memory that the program takes. Any failure ends the program with a message.
#pragma once

#include "acl/acl.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

class Device {
public:
    aclrtStream stream = nullptr;

    Device() {
        Check(aclInit(nullptr), "aclInit");
        Check(aclrtSetDevice(0), "aclrtSetDevice");
        Check(aclrtCreateStream(&stream), "aclrtCreateStream");
    }
    Device(const Device&) = delete;
    ~Device() {
        for (void* memory : allocations) aclrtFree(memory);
        aclrtDestroyStream(stream);
        aclrtResetDevice(0);
        aclFinalize();
    }

    uint8_t* Allocate(size_t bytes) {
        void* memory = nullptr;
        Check(aclrtMalloc(&memory, bytes ? bytes : 1, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
        allocations.push_back(memory);
        return static_cast<uint8_t*>(memory);
    }

    uint8_t* Upload(const void* data, size_t bytes) {
        uint8_t* memory = Allocate(bytes);
        if (bytes) Check(aclrtMemcpy(memory, bytes, data, bytes, ACL_MEMCPY_HOST_TO_DEVICE), "aclrtMemcpy");
        return memory;
    }

    // An array of addresses, from which a kernel picks by number.
    uint8_t* List(const std::vector<uint8_t*>& buffers) {
        return Upload(buffers.data(), buffers.size() * sizeof(uint8_t*));
    }

    uint8_t* Read(const char* path, size_t bytes) {
        std::vector<uint8_t> data(bytes + 1);
        std::FILE* file = std::fopen(path, "rb");
        if (!file || std::fread(data.data(), 1, data.size(), file) != bytes) {
            std::fprintf(stderr, "%s: error: expected a file of %zu bytes\n", path, bytes);
            std::exit(1);
        }
        std::fclose(file);
        return Upload(data.data(), bytes);
    }

    void Synchronize() { Check(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream"); }

    void Write(const char* path, const uint8_t* memory, size_t bytes) {
        std::vector<uint8_t> data(bytes + 1);
        if (bytes) Check(aclrtMemcpy(data.data(), bytes, memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST), "aclrtMemcpy");
        std::FILE* file = std::fopen(path, "wb");
        if (!file || std::fwrite(data.data(), 1, bytes, file) != bytes || std::fclose(file)) {
            std::fprintf(stderr, "%s: error: cannot write the file\n", path);
            std::exit(1);
        }
    }

private:
    static void Check(aclError error, const char* call) {
        if (error == ACL_SUCCESS) return;
        std::fprintf(stderr, "error: %s failed with code %d\n", call, error);
        std::exit(1);
    }

    std::vector<void*> allocations;
};
