// Every cooperative-matrix and subgroup built-in that the kernels use. Tests replace this one file
// to run them on the lane layouts of other GPUs.
//
// Matrices are M x K, K x N and M x N, with M = FRAGMENT_ROWS and N = K = FRAGMENT. m[e] is a
// lane's element e. `at` and `pitch` index `pool`. All of these are called by a whole workgroup at
// once, and it is harmless for subgroup_any to answer for the whole workgroup.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require

#define MatrixA coopmat<Operand, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT, gl_MatrixUseA>
#define MatrixB coopmat<Operand, gl_ScopeSubgroup, FRAGMENT, FRAGMENT, gl_MatrixUseB>
#define MatrixC coopmat<float, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT, gl_MatrixUseAccumulator>

#define matrix_length(m) uint(m.length())
#define matrix_zero() MatrixC(0)
#define matrix_multiply_add(a, b, c) coopMatMulAdd(a, b, c)
#define matrix_multiply_elements(c, d) ((c) * (d))

// The layout must be a literal.
#define MATRIX_ACCESS(operation, m, at, pitch, column_major)                                       \
    if (column_major) {                                                                            \
        operation(m, pool, at, pitch, gl_CooperativeMatrixLayoutColumnMajor);                      \
    } else {                                                                                       \
        operation(m, pool, at, pitch, gl_CooperativeMatrixLayoutRowMajor);                         \
    }
#define matrix_load_a(m, at, pitch, column_major)                                                  \
    MATRIX_ACCESS(coopMatLoad, m, at, pitch, column_major)
#define matrix_load_b(m, at, pitch, column_major)                                                  \
    MATRIX_ACCESS(coopMatLoad, m, at, pitch, column_major)
#define matrix_load_c(m, at, pitch, column_major)                                                  \
    MATRIX_ACCESS(coopMatLoad, m, at, pitch, column_major)
#define matrix_store_c(m, at, pitch, column_major)                                                 \
    MATRIX_ACCESS(coopMatStore, m, at, pitch, column_major)

#define subgroup_count() gl_NumSubgroups
#define subgroup_index() gl_SubgroupID
#define subgroup_lane() gl_SubgroupInvocationID
#define subgroup_any(condition) subgroupAny(condition)
#define subgroup_shuffle_xor(word, mask) subgroupShuffleXor(word, mask)

// BARE_ACCESSES leave it to the barriers to make shared memory available and visible.
#define ORDER_SHARED(operation, scope)                                                             \
    if (BARE_ACCESSES) {                                                                           \
        operation(scope, gl_StorageSemanticsShared,                                                \
                  gl_SemanticsAcquireRelease | gl_SemanticsMakeAvailable |                         \
                      gl_SemanticsMakeVisible);                                                    \
    } else {                                                                                       \
        operation(scope, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);                   \
    }
#define control_barrier(scope, storage, semantics) controlBarrier(scope, scope, storage, semantics)

void workgroup_barrier(){ORDER_SHARED(control_barrier, gl_ScopeWorkgroup)}
#define barrier() workgroup_barrier()

// Where lanes run in lockstep, ordering the memory is enough. Lavapipe needs that: it takes any
// control barrier for the whole workgroup's, which teams that vote differently would not all reach.
void subgroup_barrier() {
    if (LOCKSTEP) {
        ORDER_SHARED(memoryBarrier, gl_ScopeSubgroup)
    } else {
        ORDER_SHARED(control_barrier, gl_ScopeSubgroup)
    }
}
