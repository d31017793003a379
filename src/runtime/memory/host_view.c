#include "runtime/memory/host_view.h"

#include "base/arithmetic.h"

#include <string.h>

/* The axes that move through memory, by rising stride. Returns how many there are. */
static int sort_axes(const vka__operand *operand, int axes[3]) {
    int count = 0;
    for (int axis = VKA_AXIS_TOKEN; axis >= 0; axis--) {
        if (operand->strides[axis] == 0) continue;
        int at = count++;
        for (; at > 0 && operand->strides[axes[at - 1]] > operand->strides[axis]; at--) {
            axes[at] = axes[at - 1];
        }
        axes[at] = axis;
    }
    return count;
}

vka__host_view vka__host_view_of_operand(vka__operand *operand) {
    int axes[3];
    const int count = sort_axes(operand, axes);
    const uint64_t row = (uint64_t)(operand->shape[VKA_AXIS_COLUMN] * operand->element_size);
    uint64_t packed = row;
    for (int i = 0; i < count; i++) {
        packed = vka__saturating_mul(packed, (uint64_t)operand->shape[axes[i]]);
    }

    /* Dense and self-overlapping operands travel as they lie. Others keep their order of axes. */
    vka__host_view view = vka__host_view_of_bytes(vka__host_pointer(operand->address), row);
    if (operand->span <= packed) {
        view.run = operand->span;
    } else {
        int64_t stride = operand->shape[VKA_AXIS_COLUMN];
        for (int i = 0, outer = 0; i < count; i++) {
            const uint64_t length = (uint64_t)operand->shape[axes[i]];
            const uint64_t step = (uint64_t)(operand->strides[axes[i]] * operand->element_size);
            if (outer == 0 && step == view.run) {
                view.run *= length;
            } else {
                view.counts[outer] = length;
                view.steps[outer++] = step;
            }
            operand->strides[axes[i]] = stride;
            stride *= (int64_t)length;
        }
    }
    operand->size = operand->span = vka__host_view_size(&view);
    return view;
}

/* Where a packed byte lies, and how many of the `wanted` bytes follow it there. */
static char *locate(const vka__host_view *view, uint64_t at, uint64_t wanted, size_t *size) {
    char *place = view->base + at % view->run;
    *size = (size_t)vka__min_u64(wanted, view->run - at % view->run);
    uint64_t index = at / view->run;
    for (int axis = 0; index != 0 && axis < 3; axis++) {
        place += index % view->counts[axis] * view->steps[axis];
        index /= view->counts[axis];
    }
    return place;
}

void vka__host_view_pack(const vka__host_view *view, uint64_t from, uint64_t size, char *packed) {
    size_t adjacent;
    for (uint64_t done = 0; done < size; done += adjacent) {
        const char *place = locate(view, from + done, size - done, &adjacent);
        memcpy(packed + done, place, adjacent);
    }
}

static void add_floats(void *sums, const void *terms, size_t size) {
    for (size_t i = 0; i < size / sizeof(float); i++) {
        ((float *)sums)[i] += ((const float *)terms)[i];
    }
}

void vka__host_view_unpack(const vka__host_view *view, uint64_t from, uint64_t size,
                           const char *packed) {
    size_t adjacent;
    for (uint64_t done = 0; done < size; done += adjacent) {
        char *place = locate(view, from + done, size - done, &adjacent);
        if (view->accumulates) {
            add_floats(place, packed + done, adjacent);
        } else {
            memcpy(place, packed + done, adjacent);
        }
    }
}
