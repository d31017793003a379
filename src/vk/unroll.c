/* Unoptimised, each such loop has its counter in a variable, and one shape:
 *
 *   header:  LoopMerge merge continue Unroll; Branch test
 *   test:    Load counter; ULessThan counter count; BranchConditional body merge
 *   body:    ...
 *   continue: the increment; Branch header
 *   merge:
 *
 * It becomes `count` copies of the body and the increment, with new ids. The driver then folds the
 * counter as it would any other variable. */
/* The helpers of <spirv.h> are inline definitions, which C leaves without a body to link to. */
#include <stdbool.h>
#define SPV_ENABLE_UTILITY_CODE
#define inline static inline
#include <spirv.h>
#undef inline

#include "vk/unroll.h"

#include <string.h>

typedef struct id_facts {
    uint32_t value; /* Of a scalar constant. */
    bool is_known;
    bool is_precise;
    uint32_t renamed; /* In the copy that is being written. 0: it is not. */
} id_facts;

/* Runs twice: with no `words` to measure, and then to write. */
typedef struct writer {
    id_facts *ids;
    uint32_t bound;
    uint32_t *words;
    size_t count;
    size_t next_decoration; /* Copies of precise results need decorations, ahead of all code. */
} writer;

#define EACH_INSTRUCTION(at, begin, end)                                                           \
    for (const uint32_t *(at) = (begin); (at) < (end); (at) += vka__word_count(at))

/* ---- Constants ---- */

/* The operations that the shaders' loop counts are made of. */
static bool operate(uint32_t opcode, const uint32_t x[3], uint32_t *result) {
    switch (opcode) {
    case SpvOpIAdd: *result = x[0] + x[1]; return true;
    case SpvOpISub: *result = x[0] - x[1]; return true;
    case SpvOpIMul: *result = x[0] * x[1]; return true;
    case SpvOpUDiv: *result = x[1] ? x[0] / x[1] : 0; return true;
    case SpvOpUMod: *result = x[1] ? x[0] % x[1] : 0; return true;
    case SpvOpShiftLeftLogical: *result = x[0] << x[1] % 32; return true;
    case SpvOpShiftRightLogical: *result = x[0] >> x[1] % 32; return true;
    case SpvOpBitwiseAnd: *result = x[0] & x[1]; return true;
    case SpvOpBitwiseOr: *result = x[0] | x[1]; return true;
    case SpvOpINotEqual: *result = x[0] != x[1]; return true;
    case SpvOpUGreaterThanEqual: *result = x[0] >= x[1]; return true;
    case SpvOpULessThanEqual: *result = x[0] <= x[1]; return true;
    case SpvOpLogicalOr: *result = x[0] || x[1]; return true;
    case SpvOpLogicalAnd: *result = x[0] && x[1]; return true;
    case SpvOpLogicalNot: *result = !x[0]; return true;
    case SpvOpSelect: *result = x[0] ? x[1] : x[2]; return true;
    case SpvOpIEqual: *result = x[0] == x[1]; return true;
    case SpvOpUGreaterThan: *result = x[0] > x[1]; return true;
    case SpvOpULessThan: *result = x[0] < x[1]; return true;
    default: return false;
    }
}

static void evaluate(id_facts *ids, const uint32_t *operation) {
    enum { FIRST_OPERAND = 4 };
    uint32_t operands[3] = {0}, result = 0;
    const uint32_t count = vka__word_count(operation) - FIRST_OPERAND;
    if (count > 3 || !operate(operation[3], operands, &result)) return;
    for (uint32_t i = 0; i < count; i++) {
        const id_facts *operand = &ids[operation[FIRST_OPERAND + i]];
        if (!operand->is_known) return;
        operands[i] = operand->value;
    }
    ids[operation[2]].is_known = operate(operation[3], operands, &ids[operation[2]].value);
}

static void learn(id_facts *ids, const uint32_t *at, const vka__constants *constants) {
    const uint32_t opcode = vka__opcode(at);
    if (opcode == SpvOpDecorate && at[2] == SpvDecorationNoContraction) {
        ids[at[1]].is_precise = true;
    } else if (opcode == SpvOpDecorate && at[2] == SpvDecorationSpecId &&
               at[3] < sizeof *constants / sizeof(uint32_t)) {
        memcpy(&ids[at[1]].value, (const char *)constants + at[3] * sizeof(uint32_t),
               sizeof(uint32_t));
        ids[at[1]].is_known = true;
    } else if (opcode >= SpvOpConstantTrue && opcode <= SpvOpConstant) {
        ids[at[2]].value = opcode == SpvOpConstant ? at[3] : opcode == SpvOpConstantTrue;
        ids[at[2]].is_known = true;
    } else if (opcode == SpvOpSpecConstantOp) {
        evaluate(ids, at);
    }
}

/* ---- Instructions within a function ---- */

/* 0 if it has none. */
static uint32_t result_of(const uint32_t *at) {
    bool has_result, has_type;
    SpvHasResultAndType((SpvOp)vka__opcode(at), &has_result, &has_type);
    return has_result ? at[1 + has_type] : 0;
}

/* Whether a word can be the id of something in a loop, rather than a literal. */
static bool is_local_id(uint32_t opcode, uint32_t word) {
    switch (opcode) {
    case SpvOpExtInst: return word != 4;
    case SpvOpSelectionMerge: return word < 2;
    case SpvOpStore:
    case SpvOpLoopMerge: return word < 3;
    case SpvOpLoad:
    case SpvOpCompositeExtract: return word < 4;
    case SpvOpCompositeInsert:
    case SpvOpVectorShuffle:
    case SpvOpCooperativeMatrixStoreKHR: return word < 5;
    case SpvOpCooperativeMatrixLoadKHR:
    case SpvOpCooperativeMatrixMulAddKHR: return word < 6;
    default: /* The subgroup reductions, which name their kind in word 4. */
        return word != 4 || opcode < SpvOpGroupNonUniformIAdd ||
               opcode > SpvOpGroupNonUniformLogicalXor;
    }
}

static void put(writer *w, uint32_t word) {
    if (w->words) w->words[w->count] = word;
    w->count++;
}

static uint32_t current_name(const writer *w, uint32_t id) {
    return w->ids[id].renamed ? w->ids[id].renamed : id;
}

static void put_branch(writer *w, uint32_t label) {
    put(w, 2U << SpvWordCountShift | SpvOpBranch);
    put(w, current_name(w, label));
}

static void put_renamed(writer *w, const uint32_t *at) {
    put(w, at[0]);
    for (uint32_t i = 1; i < vka__word_count(at); i++) {
        put(w, is_local_id(vka__opcode(at), i) ? current_name(w, at[i]) : at[i]);
    }
    const uint32_t result = result_of(at);
    if (!w->ids[result].is_precise) return;
    const uint32_t decoration[] = {3U << SpvWordCountShift | SpvOpDecorate, current_name(w, result),
                                   SpvDecorationNoContraction};
    if (w->words) memcpy(w->words + w->next_decoration, decoration, sizeof decoration);
    w->next_decoration += 3;
}

/* ---- Loops ---- */

typedef struct loop {
    const uint32_t *body, *back_edge, *merge;
    uint32_t count;
} loop;

static const uint32_t *after(const uint32_t *at) {
    return at + vka__word_count(at);
}

static bool find_loop(const writer *w, const uint32_t *at, loop *found) {
    if (vka__opcode(at) != SpvOpLoopMerge || !(at[3] & SpvLoopControlUnrollMask)) return false;
    const uint32_t *comparison = after(after(after(after(at))));
    if (vka__opcode(comparison) != SpvOpULessThan || !w->ids[comparison[4]].is_known) return false;
    found->count = w->ids[comparison[4]].value;
    found->body = found->back_edge = found->merge = after(after(comparison));
    while (vka__opcode(found->merge) != SpvOpLabel || found->merge[1] != at[1]) {
        found->back_edge = found->merge;
        found->merge = after(found->merge);
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the shaders' loops are nested.
static void put_code(writer *w, const uint32_t *at, const uint32_t *end, bool in_loop) {
    while (at < end) {
        loop found;
        if (find_loop(w, at, &found)) {
            for (uint32_t i = 0; i < found.count; i++) {
                EACH_INSTRUCTION (inner, found.body, found.back_edge) {
                    if (result_of(inner)) w->ids[result_of(inner)].renamed = w->bound++;
                }
                put_branch(w, found.body[1]);
                put_code(w, found.body, found.back_edge, true);
            }
            put_branch(w, found.merge[1]);
            at = found.merge;
            continue;
        }
        if (in_loop) {
            put_renamed(w, at);
        } else {
            for (uint32_t i = 0; i < vka__word_count(at); i++) put(w, at[i]);
        }
        at = after(at);
    }
}

/* Leaves `gap` words for new decorations, and drops those of results that now have only copies. */
static void put_module(writer *w, vka__spirv module, size_t gap) {
    const uint32_t *end = module.words + module.count,
                   *code = module.words + VKA_SPIRV_HEADER_WORDS;
    for (size_t i = 0; i < VKA_SPIRV_HEADER_WORDS; i++) put(w, module.words[i]);
    for (; vka__opcode(code) != SpvOpFunction; code = after(code)) {
        if (vka__opcode(code) == SpvOpDecorate) {
            if (gap != 0) w->next_decoration = w->count;
            w->count += gap;
            gap = 0;
            if (w->ids[code[1]].renamed) continue;
        }
        for (uint32_t i = 0; i < vka__word_count(code); i++) put(w, code[i]);
    }
    put_code(w, code, end, false);
}

vka_status vka__unroll(const vka__allocator *allocator, vka__spirv module,
                       const vka__constants *constants, vka__spirv *unrolled, vka_error *error) {
    const uint32_t bound = module.words[VKA_SPIRV_BOUND_WORD];
    id_facts *ids = vka__allocate(allocator, bound, sizeof *ids, error);
    if (!ids) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    EACH_INSTRUCTION (at, module.words + VKA_SPIRV_HEADER_WORDS, module.words + module.count) {
        learn(ids, at, constants);
    }
    writer measure = {.ids = ids, .bound = bound};
    put_module(&measure, module, 0);

    uint32_t *words =
        vka__allocate(allocator, measure.count + measure.next_decoration, sizeof *words, error);
    if (words) {
        writer write = {.ids = ids, .bound = bound, .words = words};
        put_module(&write, module, measure.next_decoration);
        words[VKA_SPIRV_BOUND_WORD] = write.bound;
        *unrolled = (vka__spirv){words, write.count};
    }
    vka__free(allocator, ids);
    return words ? VKA_OK : VKA_ERROR_OUT_OF_HOST_MEMORY;
}
