#include "api/check/reference.h"

#include "abi/dropout.h"
#include "abi/formats.h"
#include "select/call/dropout.h"

#include <math.h>
#include <string.h>

#define ARRAY(field) VKA_SAMPLE_ARRAY(sample, field)
#define GIVEN(field, index, absent) (ARRAY(field) ? ARRAY(field)->given[index] : (float)(absent))

static int64_t row_start(const vka__sample_array *array, int64_t entry, int64_t head,
                         int64_t token) {
    const int64_t *strides = array->operand.strides;
    return entry * strides[0] + head * strides[1] + token * strides[2];
}

/* What an array holds once the call has run. */
static float *contents(const vka__sample_array *array) {
    return array->expected ? array->expected : array->given;
}

static double dot(const float *a, const float *b, int64_t width) {
    double sum = 0;
    for (int64_t i = 0; i < width; i++) sum += (double)a[i] * b[i];
    return sum;
}

static void add_scaled(float *sums, double factor, const float *terms, int64_t width) {
    for (int64_t i = 0; i < width; i++) sums[i] += (float)factor * terms[i];
}

/* ---- Where a sequence's tokens lie ---- */

typedef struct place {
    int64_t entry, token;
} place;

typedef struct sequence {
    int64_t batch, queries, keys;
    int64_t filled; /* Slots, before an append. */
    int64_t start;  /* The slot of its first key. */
    place first_query;
    place slots[VKA_SAMPLE_MAX_KEYS];
} sequence;

static place first_token(const vka__sample_array *offsets, int64_t batch, int64_t *count) {
    if (!offsets) return (place){batch, 0};
    *count = (int64_t)(offsets->given[batch + 1] - offsets->given[batch]);
    return (place){0, (int64_t)offsets->given[batch]};
}

static void find_sequence(const vka__sample *sample, int64_t batch, sequence *s) {
    const vka_call *call = &sample->call;
    const int64_t page_size = sample->problem.page_size;
    *s = (sequence){.batch = batch, .queries = call->q_len, .filled = call->k_len};
    s->first_query = first_token(ARRAY(q_offsets), batch, &s->queries);
    const place first = first_token(ARRAY(k_offsets), batch, &s->filled);
    s->queries = (int64_t)GIVEN(q_lengths, batch, s->queries);
    s->filled = (int64_t)GIVEN(k_lengths, batch, s->filled);
    s->start = (int64_t)GIVEN(k_starts, batch, 0);
    s->keys = s->filled + call->new_len - s->start;
    for (int64_t slot = 0; slot < call->k_len; slot++) {
        s->slots[slot] =
            (place){(int64_t)GIVEN(cache_index, batch, first.entry), first.token + slot};
        if (page_size == 0) continue;
        const int64_t column = batch * call->page_table_stride + slot / page_size;
        s->slots[slot] = (place){(int64_t)GIVEN(page_table, column, 0), slot % page_size};
    }
}

static int64_t slot_start(const vka__sample_array *array, const sequence *s, int64_t kv_head,
                          int64_t slot) {
    return row_start(array, s->slots[slot].entry, kv_head, s->slots[slot].token);
}

static float *key_row(const vka__sample_array *array, const sequence *s, int64_t kv_head,
                      int64_t key) {
    return contents(array) + slot_start(array, s, kv_head, s->start + key);
}

static float *query_row(const vka__sample_array *array, const sequence *s, int64_t head,
                        int64_t query) {
    return contents(array) +
           row_start(array, s->first_query.entry, head, s->first_query.token + query);
}

/* Ordinary values would leave two branches of the kernels unrun. So later keys become large enough
 * to make sums rescale, and one key and value tiny enough to need care. */
static void make_unusual(const vka__sample *sample, const sequence *s) {
    const vka__sample_array *const sides[] = {ARRAY(k), ARRAY(v)};
    for (int side = 0; side < 2; side++) {
        const vka__sample_array *array = sides[side];
        for (int64_t i = 0; i < sample->problem.kv_heads * s->keys; i++) {
            const int64_t key = i % s->keys;
            const float factor = key == 7 ? 0x1p-60F : side == 0 && 2 * key > s->keys ? 4 : 1;
            float *row = array->given + slot_start(array, s, i / s->keys, s->start + key);
            for (int64_t column = 0; column < array->operand.shape[VKA_AXIS_COLUMN]; column++) {
                row[column] = vka__rounded(row[column] * factor, array->type);
            }
        }
    }
}

/* ---- Appending ---- */

static void rotate(const vka__sample *sample, float *row, uint32_t type, int64_t position) {
    const int64_t pairs = sample->problem.rotary_size / 2;
    const bool interleaved = (sample->problem.features & VKA_FEATURE_ROTARY_INTERLEAVED) != 0;
    for (int64_t n = 0; n < pairs; n++) {
        const float cosine = GIVEN(rotary_cos, position * pairs + n, 1);
        const float sine = GIVEN(rotary_sin, position * pairs + n, 0);
        float *x = row + (interleaved ? 2 * n : n), *y = x + (interleaved ? 1 : pairs);
        const float turned = *x * cosine - *y * sine;
        *y = vka__rounded(*x * sine + *y * cosine, type);
        *x = vka__rounded(turned, type);
    }
}

/* q8_0 is as good as exact, within the check's tolerance. */
static void round_to_cache(float *row, int64_t width, uint32_t type) {
    for (int64_t i = 0; i < width; i++) row[i] = vka__rounded(row[i], type);
    for (float *block = row; type == VKA_TYPE_Q4_0 && block < row + width;
         block += VKA_QUANTISED_COLUMNS) {
        float peak = 0;
        for (uint32_t i = 0; i < VKA_QUANTISED_COLUMNS; i++) {
            if (fabsf(block[i]) > fabsf(peak)) peak = block[i];
        }
        const float d = peak / -8;
        for (uint32_t i = 0; d != 0 && i < VKA_QUANTISED_COLUMNS; i++)
            block[i] = d * fminf(roundf(block[i] / d), 7);
    }
}

static void append(const vka__sample *sample, const sequence *s, const vka__sample_array *cache,
                   const vka__sample_array *tokens) {
    const size_t size = (size_t)cache->operand.shape[VKA_AXIS_COLUMN] * sizeof(float);
    for (int64_t head = 0; head < sample->problem.kv_heads; head++) {
        for (int64_t token = 0; token < sample->call.new_len; token++) {
            float *row = cache->expected + slot_start(cache, s, head, s->filled + token);
            memcpy(row, tokens->given + row_start(tokens, s->batch, head, token), size);
            if (cache == ARRAY(k)) rotate(sample, row, tokens->type, s->filled + token);
            round_to_cache(row, cache->operand.shape[VKA_AXIS_COLUMN], cache->type);
        }
    }
}

/* ---- One query ---- */

typedef struct query {
    const sequence *s;
    int64_t head, kv_head, index;
    float q[VKA_MAX_HEAD_SIZE];
    double scale, sink, lse;
    double p[VKA_SAMPLE_MAX_KEYS];     /* The softmax's weights. */
    double g[VKA_SAMPLE_MAX_KEYS];     /* Dropout's factors. */
    double slope[VKA_SAMPLE_MAX_KEYS]; /* Of a score, against its dot product. */
} query;

static bool is_in_band(const vka_problem *problem, int64_t position, int64_t key) {
    return !((problem->features & VKA_FEATURE_CAUSAL) && key > position) &&
           !(problem->has_window_left && key < position - problem->window_left) &&
           !(problem->has_window_right && key > position + problem->window_right);
}

static bool is_in_kept_block(const vka__sample *sample, const query *row, int64_t key) {
    const vka__sample_array *blocks = ARRAY(block_mask);
    if (!blocks) return true;
    const int64_t start =
        row_start(blocks, row->s->batch, row->head, row->index / sample->problem.query_block_size);
    return blocks->given[start + key / sample->problem.key_block_size] != 0;
}

/* The scores are small enough to need no maximum. */
static void weigh(const vka__sample *sample, query *row) {
    const vka_problem *problem = &sample->problem;
    const sequence *s = row->s;
    const vka__sample_array *k = ARRAY(k), *mask = ARRAY(mask), *bias = ARRAY(bias);
    const int64_t position = row->index + sample->call.position_offset +
                             (problem->alignment == VKA_ALIGN_TOP_LEFT ? 0 : s->keys - s->queries);
    const double alibi = GIVEN(alibi_slopes, s->batch * problem->q_heads + row->head, 0);
    const uint32_t threshold = vka__dropout_threshold(problem->dropout);
    const uint32_t row_key =
        vka__dropout_row_key(vka__dropout_call_key(&sample->call), (uint32_t)s->batch,
                             (uint32_t)row->head, (uint32_t)row->index);
    double total = exp(row->sink);
    for (int64_t j = 0; j < s->keys; j++) {
        row->p[j] = row->g[j] = row->slope[j] = 0;
        if (!is_in_band(problem, position, j) || !is_in_kept_block(sample, row, j)) continue;
        if (mask && mask->given[row_start(mask, s->batch, row->head, row->index) + j] == 0)
            continue;
        double score = row->scale * dot(row->q, key_row(k, s, row->kv_head, j), problem->head_size);
        const double capped = problem->softcap != 0 ? tanh(score / problem->softcap) : 0;
        if (problem->softcap != 0) score = problem->softcap * capped;
        score -= alibi * fabs((double)(position - j));
        if (bias) score += bias->given[row_start(bias, s->batch, row->head, row->index) + j];
        total += row->p[j] = exp(score);
        row->slope[j] = row->scale * (1 - capped * capped);
        const bool is_kept =
            problem->dropout == 0 || VKA_DROPOUT_KEEPS(row_key, (uint32_t)j, threshold);
        row->g[j] = is_kept ? 1 / (1.0 - problem->dropout) : 0;
    }
    for (int64_t j = 0; total > 0 && j < s->keys; j++) row->p[j] /= total;
    row->lse = log(total);
}

static void forward(const vka__sample *sample, const query *row) {
    const vka__sample_array *v = ARRAY(v), *o = ARRAY(o);
    const int64_t width = sample->problem.v_head_size;
    float *sums = query_row(o, row->s, row->head, row->index);
    for (int64_t j = 0; j < row->s->keys; j++) {
        if (row->p[j] == 0) continue;
        add_scaled(sums, row->p[j] * row->g[j], key_row(v, row->s, row->kv_head, j), width);
    }
    for (int64_t i = 0; i < width; i++) sums[i] = vka__rounded(sums[i], o->type);
    *query_row(ARRAY(lse), row->s, row->head, row->index) = (float)row->lse;
}

static void backward(const vka__sample *sample, const query *row) {
    const sequence *s = row->s;
    const int64_t width = sample->problem.head_size, v_width = sample->problem.v_head_size;
    const vka__sample_array *k = ARRAY(k), *v = ARRAY(v), *d_k = ARRAY(d_k), *d_v = ARRAY(d_v);
    const vka__sample_array *d_bias = ARRAY(d_bias);
    const float *d_o = query_row(ARRAY(d_o), s, row->head, row->index);
    float *d_q = query_row(ARRAY(d_q), s, row->head, row->index);
    const double c = dot(d_o, query_row(ARRAY(o), s, row->head, row->index), v_width) -
                     *query_row(ARRAY(d_lse), s, row->head, row->index);
    for (int64_t j = 0; j < s->keys; j++) {
        if (row->p[j] == 0) continue;
        const double d_p = row->g[j] * dot(d_o, key_row(v, s, row->kv_head, j), v_width);
        const double d_s = row->p[j] * (d_p - c);
        add_scaled(d_q, d_s * row->slope[j], key_row(k, s, row->kv_head, j), width);
        add_scaled(key_row(d_k, s, row->kv_head, j), d_s * row->slope[j], row->q, width);
        add_scaled(key_row(d_v, s, row->kv_head, j), row->p[j] * row->g[j], d_o, v_width);
        if (!d_bias) continue;
        d_bias->expected[row_start(d_bias, s->batch, row->head, row->index) + j] = (float)d_s;
    }
    if (ARRAY(d_sinks))
        ARRAY(d_sinks)->expected[row->head] -= (float)(exp(row->sink - row->lse) * c);
}

static void attend(const vka__sample *sample, const sequence *s) {
    const vka_problem *problem = &sample->problem;
    const bool at_one_position = (problem->features & VKA_FEATURE_ROTARY_SAME_POSITION) != 0;
    query row = {.s = s, .scale = 1 / sqrt((double)problem->head_size)};
    for (row.head = 0; row.head < problem->q_heads; row.head++) {
        row.kv_head = row.head / (problem->q_heads / problem->kv_heads);
        row.sink = GIVEN(sinks, row.head, -INFINITY);
        for (row.index = 0; row.index < s->queries; row.index++) {
            memcpy(row.q, query_row(ARRAY(q), s, row.head, row.index),
                   (size_t)problem->head_size * sizeof(float));
            rotate(sample, row.q, problem->q_type, s->filled + (at_one_position ? 0 : row.index));
            weigh(sample, &row);
            forward(sample, &row);
            if (sample->call.pass == VKA_PASS_BACKWARD) backward(sample, &row);
        }
    }
}

/* ---- The passes ---- */

static void merge(const vka__sample *sample) {
    const int64_t width = sample->problem.v_head_size;
    for (int64_t row = 0; row < ARRAY(lse)->count; row++) {
        double weights[VKA_SAMPLE_PARTS], total = 0;
        for (int part = 0; part < VKA_SAMPLE_PARTS; part++) {
            const double lse = vka__sample_find(sample, offsetof(vka_part, lse), part)->given[row];
            total += weights[part] = exp(lse);
        }
        for (int part = 0; part < VKA_SAMPLE_PARTS; part++) {
            const float *o = vka__sample_find(sample, offsetof(vka_part, o), part)->given;
            add_scaled(ARRAY(o)->expected + row * width, weights[part] / total, o + row * width,
                       width);
        }
        ARRAY(lse)->expected[row] = (float)log(total);
    }
}

static void set_all(const vka__sample_array *array, float value) {
    for (int64_t i = 0; i < array->count; i++) contents(array)[i] = value;
}

void vka__sample_solve(const vka__sample *sample) {
    if (sample->call.pass == VKA_PASS_MERGE) {
        merge(sample);
        return;
    }
    sequence sequences[VKA_SAMPLE_BATCH];
    for (int b = 0; b < VKA_SAMPLE_BATCH; b++) find_sequence(sample, b, &sequences[b]);
    make_unusual(sample, &sequences[1]);

    const vka__sample_array *const caches[] = {ARRAY(k), ARRAY(v)};
    const vka__sample_array *const tokens[] = {ARRAY(k_new), ARRAY(v_new)};
    for (int side = 0; side < 2 && tokens[side]; side++) {
        memcpy(caches[side]->expected, caches[side]->given,
               (size_t)caches[side]->count * sizeof(float));
        for (int b = 0; b < VKA_SAMPLE_BATCH; b++)
            append(sample, &sequences[b], caches[side], tokens[side]);
    }
    set_all(ARRAY(o), 0);
    set_all(ARRAY(lse), -INFINITY);
    for (int b = 0; b < VKA_SAMPLE_BATCH; b++) attend(sample, &sequences[b]);
}
