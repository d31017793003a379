#include "launch.h"

#include <stdio.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static gg_launch *map(HANDLE mapping) {
    return mapping ? MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, sizeof(gg_launch)) : NULL;
}

gg_launch *gg_launch_create(char name[GG_LAUNCH_NAME_SIZE]) {
    (void)snprintf(name, GG_LAUNCH_NAME_SIZE, "Local\\vkattn-ggml-%lu-%lu",
                   (unsigned long)GetCurrentProcessId(), (unsigned long)GetTickCount());
    return map(
        CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, sizeof(gg_launch), name));
}

gg_launch *gg_launch_open(const char *name) {
    return map(OpenFileMappingA(FILE_MAP_WRITE, FALSE, name));
}

#else
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static gg_launch *map(int file) {
    void *memory = mmap(NULL, sizeof(gg_launch), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* The file has no name of its own, so nothing is left behind however the launcher ends. */
gg_launch *gg_launch_create(char name[GG_LAUNCH_NAME_SIZE]) {
    FILE *stream = tmpfile();
    if (!stream) return NULL;
    /* Above the standard streams, one of which may be closed. */
    const int file = fcntl(fileno(stream), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    (void)fclose(stream);
    if (file < 0 || ftruncate(file, sizeof(gg_launch)) != 0) return NULL;
    (void)snprintf(name, GG_LAUNCH_NAME_SIZE, "/proc/%ld/fd/%d", (long)getpid(), file);
    return map(file);
}

gg_launch *gg_launch_open(const char *name) {
    const int file = open(name, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return NULL;
    /* A program can outlive the launcher, whose number another process may then get. */
    struct stat status;
    const int is_ours =
        fstat(file, &status) == 0 && status.st_nlink == 0 && status.st_size == sizeof(gg_launch);
    gg_launch *launch = is_ours ? map(file) : NULL;
    close(file);
    return launch;
}
#endif
