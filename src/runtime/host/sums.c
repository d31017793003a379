#include "runtime/host/sums.h"

#include "base/elements.h"
#include "runtime/memory/host_view.h"

void vka__sums_find(vka__sums *sums, vka_problem *problem, const vka_call *call, vka__cut cut) {
    sums->count = 0;
    if (call->pass != VKA_PASS_BACKWARD) return;
    vka__operand operands[VKA_MAX_OPERANDS];
    const size_t count = vka__call_operands(problem, call, operands);
    for (const vka__operand *operand = operands; operand < operands + count; operand++) {
        if (!vka__is_summed_over_subcalls(problem, call, cut, operand)) continue;
        const uint32_t wide = VKA_TYPE_F32;
        vka__sum *sum = &sums->items[sums->count++];
        *sum = (vka__sum){.target = *operand, .type = wide};
        if (operand->spec->type_offset == 0) continue;
        char *type = (char *)problem + operand->spec->type_offset;
        memcpy(&sum->type, type, sizeof wide);
        memcpy(type, &wide, sizeof wide);
    }
}

vka_status vka__sums_allocate(vka__sums *sums, const vka__allocator *allocator, vka_call *call,
                              vka_error *error) {
    for (vka__sum *sum = sums->items; sum < sums->items + sums->count; sum++) {
        vka__operand dense = sum->target;
        int64_t elements = dense.shape[VKA_AXIS_COLUMN];
        for (int axis = VKA_AXIS_TOKEN; axis >= 0; axis--) {
            dense.strides[axis] = dense.shape[axis] == 1 ? 0 : elements;
            elements *= dense.shape[axis];
        }
        sum->values = vka__allocate(allocator, (size_t)elements, sizeof(float), error);
        if (!sum->values) return VKA_ERROR_OUT_OF_HOST_MEMORY;
        dense.address = (uintptr_t)sum->values;
        dense.size = (uint64_t)elements * sizeof(float);
        vka__operand_store(&dense, call, NULL);
    }
    return VKA_OK;
}

void vka__sums_free(vka__sums *sums, const vka__allocator *allocator) {
    for (size_t i = 0; i < sums->count; i++) vka__free(allocator, sums->items[i].values);
}

bool vka__sums_have(const vka__sums *sums, const vka__operand_spec *spec) {
    for (size_t i = 0; i < sums->count; i++) {
        if (sums->items[i].target.spec == spec) return true;
    }
    return false;
}

void vka__sums_deliver(const vka__sums *sums) {
    for (const vka__sum *sum = sums->items; sum < sums->items + sums->count; sum++) {
        const int64_t *shape = sum->target.shape;
        const int64_t *strides = sum->target.strides;
        char *target = vka__host_pointer(sum->target.address);
        const float *value = sum->values;
        for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; row++) {
            const int64_t start = row / (shape[1] * shape[2]) * strides[0] +
                                  row / shape[2] % shape[1] * strides[1] +
                                  row % shape[2] * strides[2];
            for (int64_t column = 0; column < shape[VKA_AXIS_COLUMN]; column++) {
                vka__store_element(target, sum->type, start + column, *value++);
            }
        }
    }
}
