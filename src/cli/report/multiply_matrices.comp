// Keeps the matrix units busy with fp16 products and fp32 sums, and touches almost no memory.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(local_size_x = 256) in;
layout(constant_id = 0) const uint ROWS = 16;
layout(constant_id = 1) const uint COLUMNS = 16;
layout(constant_id = 2) const uint SUMS = 8; // Independent, so that no product waits for the last.

layout(buffer_reference, buffer_reference_align = 16) buffer Words {
    uint at[];
};
layout(push_constant) uniform Arguments {
    Words data;
    uint steps;
    uint writes; // 0, which the compiler cannot know.
};

#define MATRIX(type, rows, use) coopmat<type, gl_ScopeSubgroup, rows, COLUMNS, gl_MatrixUse##use>

void main() {
    const int by_rows = gl_CooperativeMatrixLayoutRowMajor;
    MATRIX(float16_t, ROWS, A) left;
    MATRIX(float16_t, COLUMNS, B) right;
    MATRIX(float, ROWS, Accumulator) sums[SUMS];
    coopMatLoad(left, data.at, 0, COLUMNS, by_rows);
    coopMatLoad(right, data.at, 1024, COLUMNS, by_rows);
    [[unroll]] for (uint i = 0; i < SUMS; i++)
        sums[i] = MATRIX(float, ROWS, Accumulator)(i);

    for (uint step = 0; step < steps; step++) {
        [[unroll]] for (uint i = 0; i < SUMS; i++)
            sums[i] = coopMatMulAdd(left, right, sums[i]);
    }

    if (writes == 0) return;
    [[unroll]] for (uint i = 0; i < SUMS; i++) {
        coopMatStore(sums[i], data.at, i * ROWS * COLUMNS, COLUMNS, by_rows);
    }
}
