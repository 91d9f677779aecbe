// The child process's end of the conversation with the simulator. process.py is the other.
//
// It sends lines, and receives 64-bit words. Global memory is a file that both processes map. The cores of a launch
// are coroutines: the simulator says which one runs, and it runs until it needs a value or ends.
#include "acl/acl.h"
#include "xdsl_ascend/launch.h"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include <execinfo.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

int64_t block_idx, block_num;

namespace AscendC::sim {

namespace {

constexpr size_t STACK_BYTES = 8 << 20, BATCH_BYTES = 1 << 15;
constexpr int MOST_FILES = 4096, MOST_FRAMES = 64;

struct Coroutine {
    Core core;
    ucontext_t context;
    void* stack;
};

int channel = -1;
uint8_t* memory;
int64_t memoryBytes;

char batch[2 * BATCH_BYTES], line[BATCH_BYTES];
size_t batchBytes, lineBytes;
bool hasAddress;
int64_t addresses[2];
const char* files[MOST_FILES];
int fileCount;

Core host;
int64_t configuredBlocks;
bool isConfigured;
ucontext_t scheduler;
Coroutine* running;
uint64_t answer;
void (*runBody)(void*);
void* body;

void Flush() {
    for (size_t sent = 0; sent < batchBytes;) {
        const ssize_t count = write(channel, batch + sent, batchBytes - sent);
        if (count < 0 && errno != EINTR) _exit(1);
        sent += count < 0 ? 0 : count;
    }
    batchBytes = 0;
}

void Send(const char* text, size_t size) {
    memcpy(batch + batchBytes, text, size);
    batchBytes += size;
    if (batchBytes >= BATCH_BYTES) Flush();
}

void Append(char separator, const char* text) {
    line[lineBytes++] = separator;
    while (*text && lineBytes < sizeof line - 64) line[lineBytes++] = *text++;
}

void Append(char separator, int64_t number) {
    char digits[24], *first = digits + sizeof digits;
    *--first = 0;
    uint64_t rest = number < 0 ? -static_cast<uint64_t>(number) : number;
    do *--first = '0' + rest % 10;
    while (rest /= 10);
    if (number < 0) *--first = '-';
    Append(separator, first);
}

// Each file's name is sent once, and is known by its number from then on.
int FileNumber(const char* path) {
    for (int number = fileCount - 1; number >= 0; --number) {
        if (files[number] == path) return number;
    }
    if (fileCount == MOST_FILES) abort();
    Send("#", 1);
    Send(path, strlen(path));
    Send("\n", 1);
    files[fileCount] = path;
    return fileCount++;
}

int64_t ReceiveWord() {
    int64_t word;
    Receive(&word, sizeof word);
    return word;
}

int64_t Offset(const void* pointer) { return reinterpret_cast<intptr_t>(pointer) - reinterpret_cast<intptr_t>(memory); }

void ReportCrash(int signal, siginfo_t* info, void*) {
    void* frames[MOST_FRAMES];
    const int count = backtrace(frames, MOST_FRAMES);
    lineBytes = 0;
    Append('!', signal);
    Append(' ', reinterpret_cast<intptr_t>(info->si_addr));
    for (int frame = 0; frame < count; ++frame) Append(' ', reinterpret_cast<intptr_t>(frames[frame]));
    line[lineBytes++] = '\n';
    Send(line, lineBytes);
    Flush();
    fflush(stdout);
    _exit(1);
}

// It runs before the constructors of the user's globals, which may already allocate.
__attribute__((constructor(101))) void Connect() {
    const char* setting = getenv("XDSL_ASCEND_CHANNEL");
    int file;
    if (!setting || sscanf(setting, "%d %d %ld", &channel, &file, &memoryBytes) != 3) {
        fputs("this program runs only under xdsl-ascend ascendc\n", stderr);
        _exit(2);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    memory = static_cast<uint8_t*>(mmap(nullptr, memoryBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    if (memory == MAP_FAILED) {
        perror("cannot map the device's memory");
        _exit(2);
    }
    static char stack[1 << 17];
    const stack_t spare = {stack, 0, sizeof stack};
    sigaltstack(&spare, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = ReportCrash;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
    constexpr int FATAL[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGXCPU};
    for (int signal : FATAL) sigaction(signal, &action, nullptr);
    void* frame;
    backtrace(&frame, 1); // its first call loads a library, which a signal handler must not do
}

void RunCore() {
    runBody(body);
    Send(".\n", 2);
}

void Start(Coroutine& coroutine) {
    Core& state = coroutine.core;
    state.blocks = configuredBlocks;
    state.block = ReceiveWord();
    state.subBlock = ReceiveWord();
    state.subBlocks = ReceiveWord();
    state.isCube = ReceiveWord();
    state.isVector = ReceiveWord();
    state.control = ReceiveWord();
    coroutine.stack =
        mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (coroutine.stack == MAP_FAILED) abort();
    mprotect(coroutine.stack, 1 << 16, PROT_NONE); // so that an overflow crashes
    getcontext(&coroutine.context);
    coroutine.context.uc_stack = {coroutine.stack, 0, STACK_BYTES};
    coroutine.context.uc_link = &scheduler;
    makecontext(&coroutine.context, RunCore, 0);
}

} // namespace

Core* core = &host;
uint64_t tilingKey;
void (*exposed)();

void Begin(const char* form, const char* name, Site at) {
    lineBytes = 0;
    hasAddress = false;
    Append(' ', form);
    Append(' ', name);
    Append(' ', FileNumber(at.file));
    Append(':', at.line);
}

void PutWord(const char* word) { Append(' ', word); }
void PutNumber(int64_t number) { Append(' ', number); }
void PutField(const char* word) { Append(':', word); }
void PutField(int64_t number) { Append(':', number); }

void PutField(Site at) {
    Append(':', FileNumber(at.file));
    Append(':', at.line);
}

void PutAddress(const void* origin, const void* address) {
    hasAddress = true;
    addresses[0] = Offset(origin);
    addresses[1] = Offset(address);
}

void End() {
    if (hasAddress) {
        Append('@', addresses[0]);
        Append(' ', addresses[1]);
    }
    line[lineBytes++] = '\n';
    Send(line + 1, lineBytes - 1);
}

uint64_t EndAndWait() {
    End();
    Send("?\n", 2);
    if (!running) {
        fflush(stdout);
        Flush();
        return ReceiveWord();
    }
    swapcontext(&running->context, &scheduler);
    return answer;
}

void Fail(Site at, const char* name, const char* kind, const char* cause) {
    fflush(stdout);
    Begin("fail", name, at);
    PutWord(kind);
    PutWord("T:");
    for (; *cause && lineBytes < sizeof line - 64; ++cause) lineBytes += sprintf(line + lineBytes, "%02hhx", *cause);
    EndAndWait();
    abort();
}

void Refuse(Site at, const char* name, const char* form) { Fail(at, name, "unsupported", form); }

void Receive(void* bytes, size_t size) {
    static char received[4096];
    static ssize_t next, end;
    for (char* to = static_cast<char*>(bytes); size; --size) {
        while (next >= end) {
            next = 0;
            end = read(channel, received, sizeof received);
            if (end == 0 || (end < 0 && errno != EINTR)) _exit(1);
        }
        *to++ = received[next++];
    }
}

void* ReceivePointer() {
    const int64_t offset = ReceiveWord();
    return offset ? memory + offset : nullptr;
}

void Configure(int64_t blocks, ...) {
    configuredBlocks = blocks;
    isConfigured = true;
}

void ReceiveConfiguration() {
    Configure(ReceiveWord());
    tilingKey = ReceiveWord();
}

void RunCores(Site at, const char* name, int type, const Parameter* parameters, void (*run)(void*), void* kernel) {
    if (running || !isConfigured) Refuse(at, name, "as a plain function, without <<<...>>> from the host,");
    isConfigured = false;
    Begin("launch", name, at);
    PutAll(configuredBlocks, type);
    for (; parameters->name; ++parameters) PutAll(parameters->name, Offset(parameters->address));
    const int64_t count = EndAndWait();
    Coroutine* cores = static_cast<Coroutine*>(calloc(count, sizeof(Coroutine)));
    runBody = run;
    body = kernel;
    for (int64_t number; (number = ReceiveWord()) >= 0;) {
        answer = ReceiveWord();
        running = cores + number;
        core = &running->core;
        if (!running->stack) Start(*running);
        block_idx = core->block;
        block_num = core->blocks;
        swapcontext(&scheduler, &running->context);
        fflush(stdout);
        Flush();
    }
    running = nullptr;
    core = &host;
    for (int64_t number = 0; number < count; ++number) munmap(cores[number].stack, STACK_BYTES);
    free(cores);
}

} // namespace AscendC::sim

using namespace AscendC::sim;

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy, Site at) {
    if (!pointer || !size) return ACL_ERROR_INVALID_PARAM;
    const int64_t offset = Ask(at, "aclrtMalloc", "allocate", size);
    *pointer = offset ? memory + offset : nullptr;
    return offset ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}

aclError aclrtFree(void* pointer, Site at) {
    if (!pointer) return ACL_ERROR_INVALID_PARAM;
    Ask(at, "aclrtFree", "free", Offset(pointer));
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind, Site at) {
    if (!size) return ACL_SUCCESS;
    if (!to || !from) return ACL_ERROR_INVALID_PARAM;
    if (Ask(at, "aclrtMemcpy", "transfer", size, room, Offset(to), Offset(from))) return ACL_ERROR_INVALID_PARAM;
    memmove(to, from, size);
    return ACL_SUCCESS;
}

aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size, Site at) {
    if (!to || Ask(at, "aclrtMemset", "transfer", size, room, Offset(to), -1)) return ACL_ERROR_INVALID_PARAM;
    memset(to, value, size);
    return ACL_SUCCESS;
}
