// The `portable` path: a team is one invocation, and its fragment is one row of eight fp32 values.
// Neighbouring invocations read the same streamed values, which shared memory broadcasts.

const uint OPERAND_TYPE = F32;

#define HeldFragment Octet
#define StreamedFragment Octet
#define SumFragment Octet

#define team_index() gl_LocalInvocationIndex
#define team_lane() 0u
#define team_any(condition) (condition)
#define team_max(value) (value)
#define zero_sum() Octet(0)
#define multiply_elements(a, b) matrixCompMult(a, b)

// A streamed fragment is taken one row at a time, to spare registers.
const uint LINES = 8;

StreamedFragment load_streamed(uint at, uint pitch, bool along, uint line) {
    at += line * pitch;
    return Octet(uintBitsToFloat(pool[at]), uintBitsToFloat(pool[at + 1]));
}

float add_dot(const vec4 a, const vec4 b, const float sum) {
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

// Rounding errors grow with the length of a chain of additions, so fp32 starts a new one.
#define add_along(sum, held, row, line)                                                            \
    if (EXACT) {                                                                                   \
        AT(sum, line) += add_dot(held[1], row[1], add_dot(held[0], row[0], 0));                    \
    } else {                                                                                       \
        AT(sum, line) = add_dot(held[1], row[1], add_dot(held[0], row[0], AT(sum, line)));         \
    }

#define add_across(sum, held, row, line) sum += AT(held, line) * row

#define chunk_row() 0u
#define chunk_index() 0u
#define owns_chunk() true
#define held_from_chunk(chunk) decode(chunk, F32)
#define chunk_from_sum(sum) (sum)

#define element_row(e) 0
#define own_row_offset(r) 0
#define element_column_offset(e) (e)
#define first_lane_row() 0u
#define first_lane_column() 0u
#define row_max(value) (value)
#define row_sum(value) (value)
#define elements_of(sum) (sum)
#define sum_from_elements(values) (values)
#define held_from_elements(values) (values)
