// Before a scaled backward: the magnitude of each tensor in each sequence and head. The subject is
// K for K and V, or Q for Q and dO with dLSE; work.split says which of the two. A workgroup takes
// tile_rows tokens, with tile_columns invocations on each row. A maximum does not depend on order,
// so the atomics change no bit.
#version 460
#pragma use_vulkan_memory_model // Only the matrix paths scale, and they have it.
#include "prelude.glsl"

#include "kernels/common/small.glsl"
#include "memory/magnitude.glsl"

shared uint group_largest[2];

// Where `type` and `aligned` are constants, all the loads are in flight together.
uint largest_in_rows(vka__view view, Address first, uint count, uint width, uint type,
                     bool aligned) {
    uint row = thread / launch.tile_columns, stride = THREADS / launch.tile_columns;
    uint chunk = min(thread % launch.tile_columns, (width - 1) / CHUNK);
    Chunk chunks[VKA_MAGNITUDE_LOADS];
    UNROLLED (i, VKA_MAGNITUDE_LOADS) {
        Address address = advance(first, min(row + i * stride, count - 1), view.token_stride);
        chunks[i] = aligned ? load_aligned_chunk(address, chunk, type)
                            : load_unaligned_chunk(address, chunk, width, type);
    }
    uint largest = 0;
    UNROLLED (i, VKA_MAGNITUDE_LOADS) largest = max(largest, magnitude_of(chunks[i], type));
    return largest;
}

void publish(uint subject, uint batch, uint record) {
    atomicMax(OutWords(magnitude_address(subject, batch, record)).at[0], group_largest[thread],
              RELAXED(gl_ScopeQueueFamily));
}

void main() {
    Work work = this_work();
    bool of_keys = launch.subject == VKA_SUBJECT_K, is_qk = work.split == 0;
    Span span = ragged_span(of_keys, work.batch);
    uint first = work.tile * launch.tile_rows;
    if (first >= span.count) return;
    uint count = min(span.count - first, launch.tile_rows);
    first += span.first;

    vka__view view = of_keys ? (is_qk ? call.k : call.v) : (is_qk ? call.q : call.d_o);
    uint subject = is_qk ? launch.subject : of_keys ? VKA_SUBJECT_V : VKA_SUBJECT_O;
    uint width = is_qk ? call.head_size : call.v_head_size;
    Address rows = row_address(view, span.entry, work.head, first);
    if (thread < 2) group_largest[thread] = 0;
    barrier();
    uint largest = view.type == BF16 && view.aligned != 0
                       ? largest_in_rows(view, rows, count, width, BF16, true)
                       : largest_in_rows(view, rows, count, width, view.type, false);
    atomicMax(group_largest[0], largest, RELAXED(gl_ScopeWorkgroup));
    if (subject == VKA_SUBJECT_O && IS_PRESENT(call.d_lse)) {
        for (uint row = thread; row < count; row += THREADS) {
            float d_lse = load_scalar(call.d_lse, span.entry, work.head, first + row);
            atomicMax(group_largest[1], magnitude_of(d_lse), RELAXED(gl_ScopeWorkgroup));
        }
    }
    barrier();
    if (thread < 2 && group_largest[thread] != 0) {
        if (thread == 1) subject = VKA_SUBJECT_LSE;
        if (!of_keys) publish(subject, work.batch, work.head);
        publish(subject, work.batch, group_record(of_keys ? work.head : work.head / launch.group));
    }
}
