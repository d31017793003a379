#include "cli/measure/reference.h"

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "base/elements.h"
#include "base/error.h"

/* What backward needs to know of a query's softmax. */
typedef struct softmax {
    double lse;
    double delta; /* dO . O */
} softmax;

typedef struct place {
    int64_t batch, head, token;
} place;

/* In several sums at once, which spares can vectorise. */
static double dot(const float *a, const float *b, int64_t count) {
    enum { WAYS = 8 };
    double sums[WAYS] = {0};
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS) {
        for (int way = 0; way < WAYS; way++) sums[way] += (double)a[i + way] * b[i + way];
    }
    for (; i < count; i++) sums[0] += (double)a[i] * b[i];
    for (int way = 1; way < WAYS; way++) sums[0] += sums[way];
    return sums[0];
}

static void add_scaled(double *sum, double factor, const float *row, int64_t count) {
    for (int64_t i = 0; i < count; i++) sum[i] += factor * row[i];
}

static int64_t group_of(const cli_workload *work) {
    return work->problem.q_heads / work->problem.kv_heads;
}

static const float *query_row(const cli_workload *work, cli_tensor tensor, place query) {
    return cli_input_row(work, tensor, query.batch, query.head, query.token);
}

static const float *key_row(const cli_workload *work, cli_tensor tensor, place query, int64_t key) {
    return cli_input_row(work, tensor, query.batch, query.head / group_of(work), key);
}

/* Also gives the score's derivative by q . k. */
static double score_of(const cli_workload *work, place query, int64_t key, double *slope) {
    const int64_t width = work->problem.head_size;
    *slope = 1 / sqrt((double)width);
    const double score =
        *slope * dot(query_row(work, CLI_Q, query), key_row(work, CLI_K, query, key), width);
    const double cap = work->spec.softcap;
    if (cap == 0) return score;
    const double squashed = tanh(score / cap);
    *slope *= 1 - squashed * squashed;
    return cap * squashed;
}

/* Scores of standard-normal inputs are small, so fp64 needs no running maximum. */
static softmax attend(const cli_workload *work, place query, double *o) {
    const int64_t width = work->problem.v_head_size;
    memset(o, 0, (size_t)width * sizeof *o);
    double total = 0;
    for (int64_t key = 0; key < work->spec.shape.k_len; key++) {
        const double bias = cli_case_bias(&work->spec, query.head, query.token, key);
        if (bias == -INFINITY) continue;
        double slope;
        const double weight = exp(score_of(work, query, key, &slope) + bias);
        total += weight;
        add_scaled(o, weight, key_row(work, CLI_V, query, key), width);
    }
    softmax result = {log(total), 0};
    const float *d_o = query_row(work, CLI_D_O, query);
    for (int64_t i = 0; i < width && total > 0; i++) {
        o[i] /= total;
        result.delta += o[i] * d_o[i];
    }
    return result;
}

/* Adds what one pair of query and key gives to a row of dQ, dK or dV. */
static void add_gradient(const cli_workload *work, cli_tensor tensor, place query, int64_t key,
                         softmax of_query, double *row) {
    const double bias = cli_case_bias(&work->spec, query.head, query.token, key);
    if (bias == -INFINITY) return;
    double slope;
    const double weight = exp(score_of(work, query, key, &slope) + bias - of_query.lse);
    const float *d_o = query_row(work, CLI_D_O, query);
    const int64_t v_width = work->problem.v_head_size;
    if (tensor == CLI_D_V) {
        add_scaled(row, weight, d_o, v_width);
        return;
    }
    const double d_weight = dot(d_o, key_row(work, CLI_V, query, key), v_width);
    add_scaled(row, slope * weight * (d_weight - of_query.delta),
               tensor == CLI_D_Q ? key_row(work, CLI_K, query, key) : query_row(work, CLI_Q, query),
               work->problem.head_size);
}

static place place_of(int64_t row, int64_t heads, int64_t tokens) {
    return (place){row / tokens / heads, row / tokens % heads, row % tokens};
}

/* Reads `count` bytes from `offset` on into new memory. */
static vka_status download(const cli_workload *work, cli_tensor tensor, uint64_t offset,
                           uint64_t count, void **bytes, vka_error *error) {
    *bytes = vka__allocate(NULL, 1, (size_t)count, error);
    if (!*bytes) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    return vka_buffer_read(work->buffers[tensor], offset, *bytes, count, error);
}

/* Fills in the softmaxes of all the queries that share a KV head. */
static vka_status find_softmaxes(const cli_workload *work, place keys, bool exact,
                                 softmax *softmaxes, vka_error *error) {
    const int64_t q_len = work->spec.shape.q_len;
    const int64_t group = group_of(work);
    const int64_t head = keys.head * group;
    const int64_t width = work->problem.v_head_size;
    if (exact) {
        double o[VKA_MAX_HEAD_SIZE];
        for (int64_t i = 0; i < group * q_len; i++) {
            softmaxes[i] = attend(work, (place){keys.batch, head + i / q_len, i % q_len}, o);
        }
        return VKA_OK;
    }
    const int64_t first = cli_row_start(work, CLI_O, keys.batch, head, 0);
    const int64_t end = cli_row_start(work, CLI_O, keys.batch, head + group - 1, q_len - 1) + width;
    const uint64_t element = vka_type_size((vka_type)work->spec.type);
    const uint64_t first_lse = (uint64_t)cli_row_start(work, CLI_LSE, keys.batch, head, 0);
    void *o = NULL;
    void *lse = NULL;
    vka_status status = download(work, CLI_O, (uint64_t)first * element,
                                 (uint64_t)(end - first) * element, &o, error);
    if (status == VKA_OK) {
        status = download(work, CLI_LSE, first_lse * sizeof(float),
                          (uint64_t)(group * q_len) * sizeof(float), &lse, error);
    }
    for (int64_t i = 0; status == VKA_OK && i < group * q_len; i++) {
        const place query = {keys.batch, head + i / q_len, i % q_len};
        const int64_t at = cli_row_start(work, CLI_O, query.batch, query.head, query.token) - first;
        const float *d_o = query_row(work, CLI_D_O, query);
        softmaxes[i] = (softmax){((const float *)lse)[i], 0};
        for (int64_t column = 0; column < width; column++) {
            softmaxes[i].delta +=
                (double)vka__load_element(o, work->spec.type, at + column) * d_o[column];
        }
    }
    vka__free(NULL, o);
    vka__free(NULL, lse);
    return status;
}

/* Counts down from the last row by steps of the golden ratio, which reach every part of a tile. */
static int64_t sample(int64_t index, int64_t rows) {
    return rows - 1 - (int64_t)(fmod((double)index * 0.6180339887498949, 1) * (double)rows);
}

static void expect_queries(const cli_workload *work, cli_expectation *expected) {
    const cli_shape *shape = &work->spec.shape;
    const int64_t rows = shape->batch * shape->q_heads * shape->q_len;
    for (int64_t i = 0; i < expected->row_count; i++) {
        const int64_t index = expected->row_count == rows ? i : sample(i, rows);
        const place query = place_of(index, shape->q_heads, shape->q_len);
        expected->starts[i] =
            cli_row_start(work, expected->tensor, query.batch, query.head, query.token);
        double *row = expected->values + i * cli_row_width(work, expected->tensor);
        double o[VKA_MAX_HEAD_SIZE];
        const softmax of_query = attend(work, query, expected->tensor == CLI_O ? row : o);
        for (int64_t key = 0; expected->tensor == CLI_D_Q && key < shape->k_len; key++) {
            add_gradient(work, CLI_D_Q, query, key, of_query, row);
        }
    }
}

static vka_status expect_keys(const cli_workload *work, cli_expectation *expected,
                              vka_error *error) {
    const cli_shape *shape = &work->spec.shape;
    const int64_t rows = shape->batch * shape->kv_heads * shape->k_len;
    const bool all = expected->row_count == rows;
    const int64_t queries = group_of(work) * shape->q_len;
    softmax *softmaxes = vka__allocate(NULL, (size_t)queries, sizeof *softmaxes, error);
    vka_status status = softmaxes ? VKA_OK : VKA_ERROR_OUT_OF_HOST_MEMORY;
    for (int64_t i = 0; status == VKA_OK && i < expected->row_count; i++) {
        /* Softmaxes are dear, so samples come only from the last head and the first. */
        const int64_t half = expected->row_count / 2;
        const int64_t spread = (i < half ? rows - shape->k_len : 0) + sample(i, shape->k_len);
        const place key = place_of(all ? i : spread, shape->kv_heads, shape->k_len);
        if (all ? key.token == 0 : i == 0 || i == half) {
            status = find_softmaxes(work, key, all, softmaxes, error);
        }
        expected->starts[i] = cli_row_start(work, expected->tensor, key.batch, key.head, key.token);
        double *row = expected->values + i * cli_row_width(work, expected->tensor);
        for (int64_t n = 0; n < queries; n++) {
            const place query = {key.batch, key.head * group_of(work) + n / shape->q_len,
                                 n % shape->q_len};
            add_gradient(work, expected->tensor, query, key.token, softmaxes[n], row);
        }
    }
    vka__free(NULL, softmaxes);
    return status;
}

vka_status cli_expect(const cli_workload *work, cli_tensor tensor, int64_t most_rows,
                      cli_expectation *expected, vka_error *error) {
    const cli_shape *shape = &work->spec.shape;
    const bool over_keys = tensor == CLI_D_K || tensor == CLI_D_V;
    const int64_t rows =
        shape->batch * (over_keys ? shape->kv_heads * shape->k_len : shape->q_heads * shape->q_len);
    const size_t count = (size_t)vka__min(rows, most_rows);
    const size_t width = (size_t)cli_row_width(work, tensor);
    *expected =
        (cli_expectation){.tensor = tensor,
                          .row_count = (int64_t)count,
                          .starts = vka__allocate(NULL, count, sizeof(int64_t), error),
                          .values = vka__allocate(NULL, count * width, sizeof(double), error)};
    if (!expected->starts || !expected->values) return VKA_ERROR_OUT_OF_HOST_MEMORY;
    if (over_keys) return expect_keys(work, expected, error);
    expect_queries(work, expected);
    return VKA_OK;
}

void cli_expectation_free(cli_expectation *expected) {
    vka__free(NULL, expected->starts);
    vka__free(NULL, expected->values);
    *expected = (cli_expectation){0};
}

/* The size below which errors count as absolute: fp16 has no more digits under its least normal
 * number, and over a few keys a gradient can cancel to nothing. */
static double least_size(const cli_case *spec, cli_tensor tensor) {
    const int64_t keys = vka__min(spec->shape.k_len, spec->window ? spec->window : INT64_MAX);
    return tensor != CLI_O && keys < 64 ? 1 : 0x1p-14;
}

vka_status cli_compare(const cli_workload *work, const cli_expectation *expected, double *distance,
                       vka_error *error) {
    const uint32_t type = work->spec.type;
    const uint64_t element = vka_type_size((vka_type)type);
    const int64_t width = cli_row_width(work, expected->tensor);
    const uint64_t size = work->tensors[expected->tensor].size;
    const bool at_once = size <= (uint64_t)expected->row_count * 65536;
    void *bytes = NULL;
    vka_status status = download(work, expected->tensor, 0,
                                 at_once ? size : (uint64_t)width * element, &bytes, error);
    double missed = 0;
    double wanted = 0;
    for (int64_t i = 0; status == VKA_OK && i < expected->row_count; i++) {
        if (!at_once) {
            status = vka_buffer_read(work->buffers[expected->tensor],
                                     (uint64_t)expected->starts[i] * element, bytes,
                                     (uint64_t)width * element, error);
        }
        for (int64_t column = 0; column < width; column++) {
            const double value = expected->values[i * width + column];
            const int64_t at = (at_once ? expected->starts[i] : 0) + column;
            missed += pow(vka__load_element(bytes, type, at) - value, 2);
            wanted += value * value;
        }
    }
    vka__free(NULL, bytes);
    const double least = pow(least_size(&work->spec, expected->tensor), 2);
    const double norm = fmax(wanted, least * (double)(expected->row_count * width));
    *distance = isnan(missed) ? INFINITY : sqrt(missed / norm);
    return status;
}

vka_status cli_pass_error(const cli_workload *work, vka_pass pass, int64_t most_rows,
                          double *distance, vka_error *error) {
    const bool forward = pass == VKA_PASS_FORWARD;
    *distance = 0;
    for (cli_tensor tensor = forward ? CLI_O : CLI_D_Q; tensor <= (forward ? CLI_O : CLI_D_V);
         tensor++) {
        cli_expectation expected;
        double found = 0;
        vka_status status = cli_expect(work, tensor, most_rows, &expected, error);
        if (status == VKA_OK) status = cli_compare(work, &expected, &found, error);
        cli_expectation_free(&expected);
        VKA_TRY(status);
        *distance = fmax(*distance, found);
    }
    return VKA_OK;
}

double cli_error_bound(uint32_t type, vka_pass pass) {
    static const double units[] = {
        [VKA_TYPE_F16] = 0x1p-11, [VKA_TYPE_BF16] = 0x1p-8, [VKA_TYPE_F32] = 0x1p-18};
    return (pass == VKA_PASS_FORWARD ? 2 : 4) * units[type];
}
