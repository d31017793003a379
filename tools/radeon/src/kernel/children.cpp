// Keeps the programs that a command starts on the simulator too. Preloading alone would not do: the
// driver needs a newer C library than the system's may be, and so that library's own loader.
//
// This may run between vfork and exec, so it allocates nothing.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <alloca.h>
#include <climits>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

namespace {

using Words = char *const *;

template <class Function> Function *next(const char *name) {
    return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name));
}

struct Originals {
    decltype(&::execve) execve = next<decltype(::execve)>("execve");
    decltype(&::posix_spawn) spawn = next<decltype(::posix_spawn)>("posix_spawn");
    const char *loader = std::getenv("RADEON_SIM_LOADER");
    const char *libraries = std::getenv("RADEON_SIM_LIBRARIES");
    const char *preload = std::getenv("RADEON_SIM_PRELOAD");
};

const Originals &originals() noexcept {
    static const Originals found;
    return found;
}

[[gnu::constructor]] void find_originals_early() {
    originals();
}

// A program's first bytes, which say how the kernel would start it.
class Header {
public:
    explicit Header(const char *path) {
        const int file = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        if (file < 0) return;
        if (read(file, bytes_, sizeof bytes_ - 1) < 0) bytes_[0] = 0;
        close(file);
    }

    bool is_native() const {
        return std::memcmp(bytes_, ELFMAG, SELFMAG) == 0 && bytes_[EI_CLASS] == ELFCLASS64;
    }

    // Splits "#!interpreter argument". Either may be null.
    void split_script_line(char *&interpreter, char *&argument) {
        if (std::strncmp(bytes_, "#!", 2) != 0) return;
        bytes_[std::strcspn(bytes_, "\n")] = 0;
        char *rest = nullptr;
        interpreter = strtok_r(bytes_ + 2, " \t", &rest);
        if (interpreter && rest[std::strspn(rest, " \t")] != 0)
            argument = rest + std::strspn(rest, " \t");
    }

private:
    char bytes_[256] = {};
};

// Calls `start(path, arguments)` with what runs the same program through the loader.
template <class Start> int through_loader(const char *path, Words arguments, Start start) {
    const Originals &o = originals();
    Header header(path);
    char *interpreter = nullptr, *argument = nullptr;
    header.split_script_line(interpreter, argument);
    const bool can_load = interpreter ? Header(interpreter).is_native() : header.is_native();
    const bool is_loader = std::strstr(path, "/ld-linux") != nullptr;
    if (!o.loader || !o.libraries || !o.preload || !arguments[0] || !can_load || is_loader)
        return start(path, arguments);

    const char *const name = interpreter ? interpreter : arguments[0];
    const char *const opening[] = {
        o.loader, "--library-path", o.libraries, "--preload", o.preload, "--argv0",
        name,     interpreter,      argument,    path};
    size_t count = 0;
    while (arguments[count]) count++;
    auto **const all = static_cast<const char **>(alloca(sizeof opening + count * sizeof(char *)));
    const char **end = all;
    for (const char *word : opening)
        if (word) *end++ = word;
    std::copy_n(arguments + 1, count, end);
    return start(o.loader, const_cast<Words>(all));
}

// Gives an empty path if there is no such program, so that starting it fails as it should.
const char *search_path(const char *name, char (&found)[PATH_MAX]) {
    if (std::strchr(name, '/')) return name;
    const char *const variable = std::getenv("PATH");
    for (const char *folder = variable ? variable : "/usr/bin:/bin"; *folder;) {
        const int length = int(std::strcspn(folder, ":"));
        (void)std::snprintf(found, sizeof found, "%.*s/%s", length ? length : 1,
                            length ? folder : ".", name);
        struct stat status = {};
        if (stat(found, &status) == 0 && S_ISREG(status.st_mode) && access(found, X_OK) == 0)
            return found;
        folder += length + (folder[length] == ':');
    }
    return "";
}

} // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.

int execve(const char *path, Words arguments, Words environment) noexcept {
    return through_loader(path, arguments, [&](const char *program, Words words) {
        return originals().execve(program, words, environment);
    });
}

int execv(const char *path, Words arguments) noexcept {
    return execve(path, arguments, environ);
}

int execvp(const char *name, Words arguments) noexcept {
    char found[PATH_MAX];
    return execve(search_path(name, found), arguments, environ);
}

int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, Words arguments, Words environment) {
    return through_loader(path, arguments, [&](const char *program, Words words) {
        return originals().spawn(child, program, actions, attributes, words, environment);
    });
}

int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, Words arguments, Words environment) {
    char found[PATH_MAX];
    return posix_spawn(child, search_path(name, found), actions, attributes, arguments,
                       environment);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
