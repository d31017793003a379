#include "api/check/verdicts.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "vk/modules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_SIZE = 4 << 20, LINE_SIZE = 256 };

static const char *const finding_names[VKA_FINDING_COUNT] = {
    "unknown", "compiling", "died", "compiled", "right", "wrong", "uncompilable", "preferred"};

const char *vka__complaint(vka__finding finding) {
    switch (finding) {
    case VKA_DIED: return "was being compiled when an earlier process ended";
    case VKA_WRONG: return "gave a wrong result";
    case VKA_UNCOMPILABLE: return "could not be compiled by the driver";
    default: return NULL;
    }
}

/* ---- In memory; the mutex is held ---- */

static vka__verdict *find(const vka__verdicts *verdicts, uint64_t key) {
    for (size_t i = 0; i < verdicts->count; i++) {
        if (verdicts->all[i].key == key) return &verdicts->all[i];
    }
    return NULL;
}

static vka_status keep(vka__verdicts *verdicts, const vka__verdict *verdict, vka_error *error) {
    vka__verdict *place = find(verdicts, verdict->key);
    if (!place && verdicts->count == verdicts->capacity) {
        const size_t capacity = 2 * verdicts->capacity + 16;
        vka__verdict *all = vka__allocate(verdicts->allocator, capacity, sizeof *all, error);
        if (!all) return VKA_ERROR_OUT_OF_HOST_MEMORY;
        if (verdicts->all) memcpy(all, verdicts->all, verdicts->count * sizeof *all);
        vka__free(verdicts->allocator, verdicts->all);
        verdicts->all = all;
        verdicts->capacity = capacity;
    }
    *(place ? place : &verdicts->all[verdicts->count++]) = *verdict;
    return VKA_OK;
}

/* ---- The file. A line is: driver version finding key family count starts subject ---- */

/* A preference outlives this version of the library. */
static int print_heading(const vka__verdicts *verdicts, vka__finding finding, char *line) {
    return snprintf(line, LINE_SIZE, "%s %s %s ", verdicts->driver,
                    finding == VKA_PREFERRED ? "any" : vka_version(), finding_names[finding]);
}

static void write_line(const vka__verdicts *verdicts, const vka__verdict *verdict) {
    if (!verdicts->path[0]) return;
    char line[LINE_SIZE];
    const int used = print_heading(verdicts, verdict->finding, line);
    (void)snprintf(line + used, sizeof line - (size_t)used,
                   "%016" PRIx64 " %016" PRIx64 " %" PRIu32 " %" PRIu32 " %s\n", verdict->key,
                   verdict->family, verdict->count, verdict->starts, verdict->subject);
    (void)vka__append_to_file(verdicts->path, line);
}

/* False for a line that is damaged, or from another driver or version. */
static bool parse_line(const vka__verdicts *verdicts, char *line, vka__verdict *verdict) {
    for (int finding = 0; finding < VKA_FINDING_COUNT; finding++) {
        char heading[LINE_SIZE];
        const size_t length = (size_t)print_heading(verdicts, (vka__finding)finding, heading);
        if (strncmp(line, heading, length) != 0) continue;
        *verdict = (vka__verdict){.finding = (vka__finding)finding};
        verdict->key = strtoull(line + length, &line, 16);
        verdict->family = strtoull(line, &line, 16);
        verdict->count = (uint32_t)strtoul(line, &line, 10);
        verdict->starts = (uint32_t)strtoul(line, &line, 10);
        if (*line != ' ') return false;
        (void)snprintf(verdict->subject, sizeof verdict->subject, "%s", line + 1);
        return finding != VKA_PREFERRED || verdict->count < VKA_FORM_COUNT;
    }
    return false;
}

static vka_status load(vka__verdicts *verdicts, vka_error *error) {
    /* Whoever is compiling holds a shared lock. If nobody does, those who were have died. */
    FILE *lock = vka__lock_file(verdicts->path, true);
    const bool is_anybody_compiling = lock == NULL;
    size_t size = 0;
    char *text = vka__read_file(verdicts->allocator, verdicts->path, MAX_FILE_SIZE, &size);
    const bool is_overgrown = !text && errno == EFBIG;
    vka__unlock_file(lock);
    if (is_overgrown) (void)vka__replace_file(verdicts->path, "", 0);
    if (!text) return VKA_OK;

    vka_status status = VKA_OK;
    char *end = NULL;
    for (char *line = text; status == VKA_OK; line = end + 1) {
        end = memchr(line, '\n', size - (size_t)(line - text));
        if (!end) break;
        *end = 0;
        vka__verdict verdict;
        if (!parse_line(verdicts, line, &verdict)) continue;
        if (verdict.finding == VKA_COMPILING && is_anybody_compiling) continue;
        if (verdict.finding == VKA_COMPILING) verdict.finding = VKA_DIED;
        status = keep(verdicts, &verdict, error);
    }
    vka__free(verdicts->allocator, text);
    return status;
}

vka_status vka__verdicts_open(vka__verdicts *verdicts, const vka__allocator *allocator,
                              const vka__abilities *abilities, const char *folder,
                              vka_error *error) {
    *verdicts = (vka__verdicts){.allocator = allocator};
    vka__mutex_init(&verdicts->mutex);
    (void)snprintf(verdicts->driver, sizeof verdicts->driver, "%" PRIu32 ":%08" PRIx32,
                   abilities->driver_id, abilities->driver_version);
    if (!folder || !folder[0]) return VKA_OK;
    if ((size_t)snprintf(verdicts->path, sizeof verdicts->path,
                         "%s" VKA__SEPARATOR "verdicts-%04" PRIx32 "-%04" PRIx32 ".txt", folder,
                         abilities->vendor_id, abilities->device_id) >= sizeof verdicts->path) {
        return vka__invalid(error, "setting-length", "desc.verdict_folder is too long");
    }
    return load(verdicts, error);
}

void vka__verdicts_close(vka__verdicts *verdicts) {
    if (!verdicts->driver[0]) return;
    vka__free(verdicts->allocator, verdicts->all);
    vka__mutex_destroy(&verdicts->mutex);
}

/* ---- Asking and telling ---- */

/* FNV-1a. */
static uint64_t hash(uint64_t seed, const void *data, size_t size) {
    uint64_t sum = UINT64_C(0xcbf29ce484222325) ^ seed;
    for (size_t i = 0; i < size; i++) {
        sum = (sum ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    }
    return sum;
}

static vka__verdict known_or(vka__verdicts *verdicts, vka__verdict blank) {
    vka__mutex_lock(&verdicts->mutex);
    const vka__verdict *found = find(verdicts, blank.key);
    if (found) blank = *found;
    vka__mutex_unlock(&verdicts->mutex);
    return blank;
}

vka__verdict vka__verdict_on(vka__verdicts *verdicts, const vka__program *program, vka__form form) {
    const uint32_t code = vka__module_hash(program);
    const uint32_t family[] = {program->shader, program->back_end, form == VKA_FORM_TUNED};
    vka__verdict blank = {.key = hash(code, program, sizeof *program),
                          .family = hash(code, family, sizeof family)};
    const int used =
        snprintf(blank.subject, sizeof blank.subject, "%.40s", vka__module_name(program));
    if (program->constants.width_qk != 0) {
        (void)snprintf(blank.subject + used, sizeof blank.subject - (size_t)used,
                       " (%s, head size %" PRIu32 ")", form == VKA_FORM_TUNED ? "tuned" : "plain",
                       program->constants.width_qk);
    }
    return known_or(verdicts, blank);
}

vka__verdict vka__preference_for(vka__verdicts *verdicts, vka__kernel kernel, int64_t head_size) {
    vka__verdict blank = {0};
    const int length = snprintf(blank.subject, sizeof blank.subject, "%s at head size %d",
                                vka__kernel_name(kernel), vka__head_class(head_size));
    blank.key = hash(0, blank.subject, (size_t)length);
    return known_or(verdicts, blank);
}

vka_status vka__verdicts_put(vka__verdicts *verdicts, const vka__verdict *verdict,
                             vka_error *error) {
    vka__mutex_lock(&verdicts->mutex);
    write_line(verdicts, verdict);
    const vka_status status = keep(verdicts, verdict, error);
    vka__mutex_unlock(&verdicts->mutex);
    return status;
}

/* A crash cannot be told from a user who killed the process. So a death is never held against a
 * program for good, but each in a row is held against it for longer. */
FILE *vka__verdicts_begin_compiling(vka__verdicts *verdicts, const vka__verdict *verdict) {
    static const uint32_t starts[] = {1, 16, 256};
    if (!verdicts->path[0] || !vka__append_to_file(verdicts->path, "")) return NULL;
    FILE *lock = vka__lock_file(verdicts->path, false);
    vka__verdict mark = *verdict;
    mark.finding = VKA_COMPILING;
    mark.starts = starts[vka__min(mark.count++, VKA_COUNT_OF(starts) - 1)];
    vka__mutex_lock(&verdicts->mutex);
    write_line(verdicts, &mark);
    vka__mutex_unlock(&verdicts->mutex);
    return lock;
}

vka_status vka__verdicts_end_compiling(vka__verdicts *verdicts, const vka__verdict *verdict,
                                       FILE *lock, vka_error *error) {
    const vka_status status = vka__verdicts_put(verdicts, verdict, error);
    vka__unlock_file(lock);
    return status;
}

bool vka__verdicts_object(vka__verdicts *verdicts, vka__verdict *verdict, bool is_last_resort) {
    if (verdict->finding == VKA_WRONG || verdict->finding == VKA_UNCOMPILABLE) return true;
    if (verdict->finding == VKA_COMPILED || verdict->finding == VKA_RIGHT) return false;
    /* To refuse a call takes more than one death, which may have been the user's doing. */
    if (is_last_resort) return verdict->count > 1 && verdict->starts > 0;
    bool objects = false;
    vka__mutex_lock(&verdicts->mutex);
    for (size_t i = 0; !objects && i < verdicts->count; i++) {
        const vka__verdict *other = &verdicts->all[i];
        objects =
            other->finding == VKA_DIED && other->family == verdict->family && other->starts > 0;
        if (objects) *verdict = *other;
    }
    vka__mutex_unlock(&verdicts->mutex);
    return objects;
}

bool vka__verdicts_heed(vka__verdicts *verdicts, const vka__verdict *verdict) {
    vka__mutex_lock(&verdicts->mutex);
    vka__verdict *kept = find(verdicts, verdict->key);
    const bool is_first = kept && !kept->is_mentioned;
    if (is_first) kept->is_mentioned = true;
    if (is_first && kept->finding == VKA_DIED) {
        vka__verdict next_start = *kept;
        next_start.starts--;
        write_line(verdicts, &next_start);
    }
    vka__mutex_unlock(&verdicts->mutex);
    return is_first;
}
