#ifndef _WIN32
#define _GNU_SOURCE /* dladdr */
#endif
#include "layer/module.h"

#include <string.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

gg_function gg_find_function(const void *address, const char *name) {
    /* Windows does not search a library's dependencies. The last name is that of a MinGW build. */
    HMODULE modules[] = {NULL, GetModuleHandleW(L"ggml-base.dll"),
                         GetModuleHandleW(L"libggml-base.dll")};
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       address, &modules[0]);
    for (size_t i = 0; i < sizeof modules / sizeof *modules; i++) {
        const FARPROC found = modules[i] ? GetProcAddress(modules[i], name) : NULL;
        if (found) return (gg_function)found;
    }
    return NULL;
}

#else
#include <dlfcn.h>

/* By the module's own handle, since ggml and Python load theirs out of the global scope. */
gg_function gg_find_function(const void *address, const char *name) {
    Dl_info place;
    void *module =
        dladdr(address, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    /* The handle is kept, so that what was found stays loaded. */
    const void *symbol = module ? dlsym(module, name) : NULL;
    gg_function function;
    memcpy((void *)&function, (const void *)&symbol, sizeof function);
    return function;
}
#endif
