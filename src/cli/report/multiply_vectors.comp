// Keeps the vector units busy with fp32 multiply-adds, and touches almost no memory.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 256) in;
layout(constant_id = 2) const uint SUMS = 8; // Independent, so that no product waits for the last.

layout(buffer_reference, buffer_reference_align = 16) buffer Quads {
    vec4 at[];
};
layout(push_constant) uniform Arguments {
    Quads data;
    uint steps;
    uint writes; // 0, which the compiler cannot know.
};

void main() {
    // From 0 to 1/2, so that the sums neither overflow nor vanish.
    const vec4 factor = fract(data.at[gl_LocalInvocationID.x]) / 2;
    vec4 sums[SUMS];
    [[unroll]] for (uint i = 0; i < SUMS; i++)
        sums[i] = vec4(i);

    for (uint step = 0; step < steps; step++) {
        [[unroll]] for (uint i = 0; i < SUMS; i++)
            sums[i] = fma(sums[i], factor, factor.wzyx);
    }

    if (writes == 0) return;
    [[unroll]] for (uint i = 0; i < SUMS; i++)
        data.at[gl_LocalInvocationID.x * SUMS + i] = sums[i];
}
