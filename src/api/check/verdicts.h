/* What is known of how this driver compiles each program. Any number of threads may use it at once.
 *
 * With a folder it lives on in a file, to which any number of processes append a line for each
 * change. Trouble with the file costs only the checks' time. */
#ifndef VKA_API_CHECK_VERDICTS_H
#define VKA_API_CHECK_VERDICTS_H

#include "base/mutex.h"
#include "base/system.h"
#include "select/device/quirks.h"
#include "select/plan/program.h"
#include "select/tuning/row.h"

typedef enum vka__finding {
    VKA_UNKNOWN,
    VKA_COMPILING, /* As a file's last word on a program: its process is at work, or has died. */
    VKA_DIED,      /* A process ended while compiling it. */
    VKA_COMPILED,  /* And not checked. */
    VKA_RIGHT,
    VKA_WRONG,
    VKA_UNCOMPILABLE,
    VKA_PREFERRED, /* Not of a program: the form that `vkattn tune` found fastest for a kernel. */
    VKA_FINDING_COUNT
} vka__finding;

typedef struct vka__verdict {
    uint64_t key;
    uint64_t family; /* The same for all programs of one shader, back end and style. */
    vka__finding finding;
    uint32_t count;  /* Of deaths in a row. For a preference, the vka__form. */
    uint32_t starts; /* That will still avoid it after a death. */
    bool is_mentioned;
    char subject[80];
} vka__verdict;

typedef struct vka__verdicts {
    const vka__allocator *allocator;
    char path[VKA__PATH_SIZE]; /* Empty: there is no file. */
    char driver[24];
    vka__mutex mutex; /* Guards the rest. */
    size_t count, capacity;
    vka__verdict *all;
} vka__verdicts;

/* `folder` may be NULL. Close it even if this fails. Closing what is zeroed does nothing. */
vka_status vka__verdicts_open(vka__verdicts *verdicts, const vka__allocator *allocator,
                              const vka__abilities *abilities, const char *folder,
                              vka_error *error);
void vka__verdicts_close(vka__verdicts *verdicts);

/* Its finding is VKA_UNKNOWN if there is none yet. */
vka__verdict vka__verdict_on(vka__verdicts *verdicts, const vka__program *program, vka__form form);
vka__verdict vka__preference_for(vka__verdicts *verdicts, vka__kernel kernel, int64_t head_size);

vka_status vka__verdicts_put(vka__verdicts *verdicts, const vka__verdict *verdict,
                             vka_error *error);

/* Around the compiling of a program that has never compiled, so that a later start learns of a
 * crash in between. `lock` is what the first returned. */
FILE *vka__verdicts_begin_compiling(vka__verdicts *verdicts, const vka__verdict *verdict);
vka_status vka__verdicts_end_compiling(vka__verdicts *verdicts, const vka__verdict *verdict,
                                       FILE *lock, vka_error *error);

/* Replaces a program's verdict with the one that speaks against using it; false if none does. A
 * death speaks against its whole family, unless there is nothing left to step down to. */
bool vka__verdicts_object(vka__verdicts *verdicts, vka__verdict *verdict, bool is_last_resort);

/* Notes that this start has heeded a verdict, which brings a dead program's retry nearer. True the
 * first time. */
bool vka__verdicts_heed(vka__verdicts *verdicts, const vka__verdict *verdict);

/* What is wrong, to follow the subject: "gave a wrong result". NULL if nothing is. */
const char *vka__complaint(vka__finding finding);

#endif
