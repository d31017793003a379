// The `portable` path: a team is one invocation, and its fragment is one row of eight values.
// Neighbouring invocations read the same streamed values, which shared memory broadcasts.

#define SumFragment Octet

#define team_index() gl_LocalInvocationIndex
#define team_lane() 0u
#define team_any(condition) (condition)
#define team_max(value) (value)
#define zero_sum() Octet(0)
#define multiply_elements(a, b) matrixCompMult(a, b)

// A streamed fragment is taken one staged row at a time, to spare registers.
const uint LINES = 8;

#define find_chunks_again(bound)
#define chunk_row() 0u
#define chunk_index() 0u
#define owns_chunk() true
#define chunk_from_sum(sum) (sum)

#define element_row(e) 0
#define own_row_offset(r) 0
#define element_column_offset(e) (e)
#define first_lane_row() 0u
#define first_lane_column() 0u
const uint LANE_COLUMN_BITS = 0;
#define row_max(value) (value)
#define row_sum(value) (value)
#define elements_of(sum) (sum)
#define sum_from_elements(values) (values)
