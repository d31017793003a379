// Most steps are routine: they hide no score, rescale no sum and need no care.
//
// Wherever two ways through the code meet, NVIDIA's compiler copies the matrices that either has
// changed, and schedules nothing across. With JOINS_COPY a fork therefore compiles its statement
// twice, once for each value of the flag, and the two ways meet only after it.
#ifndef FORK_GLSL
#define FORK_GLSL

bool routine; // The same in the whole team.

#define FORK(forks, flag, statement)                                                               \
    if (forks && flag) {                                                                           \
        flag = true;                                                                               \
        statement;                                                                                 \
    } else {                                                                                       \
        if (forks) flag = false;                                                                   \
        statement;                                                                                 \
    }

// Teams may take different ways, so no barrier may lie on them, as those between pieces would.
const bool FORKS_STEPS = JOINS_COPY && PIECES == 1;
const bool FORKS_PIECES = JOINS_COPY && PIECES > 1;

#define ROUTINE_IF(condition, statement)                                                           \
    routine = condition;                                                                           \
    FORK(FORKS_STEPS, routine, statement)

#endif
