// Reads a buffer once, 16 bytes an invocation at a time, and does almost nothing with it.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 256) in;
layout(constant_id = 2) const uint LOADS = 8; // In flight at once.

layout(buffer_reference, buffer_reference_align = 16) buffer Quads {
    uvec4 at[];
};
layout(push_constant) uniform Arguments {
    Quads data;
    uint steps;
};

void main() {
    uint at = gl_WorkGroupID.x * steps * LOADS * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    uvec4 seen = uvec4(0);
    for (uint step = 0; step < steps; step++) {
        [[unroll]] for (uint i = 0; i < LOADS; i++) {
            seen |= data.at[at];
            at += gl_WorkGroupSize.x;
        }
    }
    // Never true of the data, but every load is needed to tell.
    if (seen == uvec4(0)) data.at[0] = seen;
}
