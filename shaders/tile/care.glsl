// Values far outside the usual range need work that would slow every step. So a workgroup first
// runs without it, and runs again carefully if it met such a value. A row that depends on no such
// value gets the same bits both times, so it makes no difference what the other rows hold.
#ifndef CARE_GLSL
#define CARE_GLSL

#include "tile/fork.glsl"
#include "tile/vote.glsl"

struct Care {
    bool is_taken;  // The same in the whole workgroup.
    bool is_needed; // By what this invocation has met.
};
Care care = Care(false, false);

bool is_careful() {
    return CARE == VKA_CARE_ON_RETRY ? care.is_taken : CARE == VKA_CARE_ALWAYS;
}

void need_care_if(bool condition) {
    care.is_needed = condition ? true : care.is_needed;
}

// After a run through all the steps: whether there must be another.
bool retries_carefully() {
    if (CARE != VKA_CARE_ON_RETRY) return false;
    if (care.is_taken) return false;
    care.is_taken = workgroup_any(care.is_needed);
    return care.is_taken;
}

// Runs a statement that goes through all the steps: once, or if it must, again carefully. Where the
// compiler's joins copy (see tile/fork.glsl), the careful run has code of its own. That makes a
// forward kernel spill if its operands, sums and scores already take half of the registers.
const bool HAS_ROOM = STACK * (FRAGMENTS_QK + 2 * FRAGMENTS_V + 2 * STRIP_FRAGMENTS) <= 32;
const bool GAINS_BY_FORK = IS_BACKWARD || HAS_ROOM;
const bool FORKS_RUNS = JOINS_COPY && GAINS_BY_FORK && CARE == VKA_CARE_ON_RETRY;
#define WITH_CARE_IF_NEEDED(statement)                                                             \
    if (FORKS_RUNS) {                                                                              \
        if (!care.is_taken) {                                                                      \
            care.is_taken = false;                                                                 \
            statement;                                                                             \
            retries_carefully();                                                                   \
        }                                                                                          \
        if (care.is_taken) {                                                                       \
            care.is_taken = true;                                                                  \
            statement;                                                                             \
        }                                                                                          \
    } else {                                                                                       \
        do statement;                                                                              \
        while (retries_carefully());                                                               \
    }

#endif
