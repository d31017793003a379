// A mask's summary: two bits for each step of each tile of the kernel that reads it.
#ifndef SUMMARY_GLSL
#define SUMMARY_GLSL

#include "memory/address.glsl"

const uint SOME_SHOWN = 1, SOME_HIDDEN = 2;
const uint EVERY_STEP = 0x55555555u;

// The words of one tile. Planes that the mask broadcasts over share theirs.
Address summary_address(uint batch, uint head, uint heads, uint tile) {
    uint plane = BROADCASTS(call.mask.batch_stride) ? 0 : batch;
    if (!BROADCASTS(call.mask.head_stride)) plane = plane * heads + head;
    return advance(launch.summary, plane * launch.summary_tiles + tile, launch.summary_words * 4);
}

// The bits of `step`, and above them those of the later steps in its word.
uint summary_from(Address summary, uint step) {
    return Words(summary).at[step / VKA_STEPS_PER_WORD] >> (step % VKA_STEPS_PER_WORD * 2);
}

#endif
