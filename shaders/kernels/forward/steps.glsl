// The steps of forward's loop. Q is held on the QK side, and O is the sums of the V side.
#include "block/holding_queries.glsl"
#include "block/scores.glsl"
#include "kernels/forward/turns.glsl"
#include "memory/lse.glsl"
#include "tile/ranging.glsl"

#include "attention/softmax.glsl"

struct Rows {
    Softmax at[LANE_ROWS];
    bool any_base; // Some row of the team has a softmax_base that is not 0.
} rows;

void start_rows() {
    UNROLLED (r, LANE_ROWS) rows.at[r] = EMPTY_SOFTMAX;
    rows.any_base = true;
    start_sums(V);
    if (CARE == VKA_CARE_ON_RETRY) {
        if (is_careful()) fetch_first_turns(); // The first run's came before Q was held.
    }
    barrier(); // Holding Q used shared memory.
}

void compute_scores(Step step) {
    find_streamed_exponents(step.first, walk.reached);
    clear_dots(QK);
    UNROLLED (piece, PIECES) {
        enter_turn(piece, step);
        add_dots(QK, piece, buffer_of(piece), 0);
    }
    publish_dots(QK, S);
    enter_turn(PIECES, step); // Its barrier serves the exchange too.
    add_published_dots();
    gather_dots(QK, S);
    finish_scores(strip_at(step, 0));
    fetch_bias(Strip(step.next, 0, step.next_marks));
}

void find_largest(out PerRow largest) {
    UNROLLED (r, LANE_ROWS) largest[r] = -LARGEST;
    UNROLLED (x, LANE_SCORES) largest[row_of(x)] = max(largest[row_of(x)], S[x]);
}

// The team's vote only spares work. Each row's result depends on that row alone.
bool is_routine(Step step) {
    PerRow largest;
    find_largest(largest);
    bool has_work = rows.any_base;
    UNROLLED (r, LANE_ROWS) has_work = is_outgrown(rows.at[r], largest[r]) ? true : has_work;
    return !team_any(has_work) && is_plain(strip_at(step, 0));
}

// Leaves the bases subtracted from S.
void follow_row_max() {
    forget_rescale(V);
    if (routine) return;
    PerRow largest;
    find_largest(largest);
    rescales[V].is_due = true;
    rows.any_base = false;
    UNROLLED (r, LANE_ROWS) {
        rescales[V].factors[r] = softmax_follow(rows.at[r], row_max(largest[r]));
        rows.any_base = softmax_base(rows.at[r]) != 0 ? true : rows.any_base;
    }
    UNROLLED (x, LANE_SCORES) S[x] = exact_difference(S[x], softmax_base(rows.at[row_of(x)]));
}

// Dropout removes a weight from P, but not from l.
void exponentiate(Step step) {
    vec2 row_sums[LANE_ROWS]; // Two chains, which Radeons add side by side.
    UNROLLED (r, LANE_ROWS) row_sums[r] = vec2(-0.0);
    UNROLLED (x, LANE_SCORES) {
        float weight = softmax_weight(rows.at[row_of(x)], S[x]);
        row_sums[row_of(x)][x % 2] += weight;
        P[x] = is_kept(x, strip_at(step, 0)) ? weight : 0;
    }
    UNROLLED (r, LANE_ROWS) rows.at[r].l += row_sums[r].x + row_sums[r].y;
}

void accumulate_output(Step step) {
    set_weights(V, P, 0);
    UNROLLED (piece, PIECES) {
        if (PIECES > 1) {
            if (piece > 0) enter_turn(PIECES + piece, step);
        }
        add_sums(V, piece, buffer_of(PIECES + piece), 0);
    }
}

// Faint steps come after the others, and only if they might give some row a weight. The other rows
// get the same bits either way.
bool turns_to_faint_steps() {
    if (!BIASED) return false;
    if (!has_faint_steps()) return false;
    bool matter = false;
    UNROLLED (r, LANE_ROWS) matter = outweighs_faint_steps(rows.at[r].m) ? matter : true;
    matter = workgroup_any(matter && walk.wanted == STRONG);
    want_steps(matter ? FAINT : STRONG);
    return matter;
}

// The lanes that share rows divide them, so that in each round every lane stores another's LSE.
void store_logarithms(vka__result result, uint heads_on, Denominator totals[LANE_ROWS]) {
    if (!IS_PRESENT(result.lse) && !IS_PRESENT(result.residue)) return;
    UNROLLED (round, CEIL_DIV(LANE_ROWS, ROW_LANES)) {
        uint row = TILE_ROWS;
        Denominator total = NO_KEYS;
        UNROLLED (r, LANE_ROWS) {
            bool is_mine = r / ROW_LANES == round && r % ROW_LANES == lane_in_row();
            row = is_mine ? lane_row(r) : row;
            total.top = is_mine ? totals[r].top : total.top;
            total.sum = is_mine ? totals[r].sum : total.sum;
        }
        if (owns_scores() && row < held_rows()) {
            store_lse(result, block.held.entry, held_head(row) + heads_on,
                      block.held.first + held_token(row), logarithm(total));
        }
    }
}

// The first split takes the sink into its denominator.
void store_output(uint split) {
    find_rows_again();
    bool is_split = launch.splits > 1;
    vka__result result = is_split ? call.parts[0] : call.result;
    uint heads_on = split * launch.q_heads;
    block.held.first -= launch.first_row / launch.group; // Splits hold only the later tokens.
    Denominator totals[LANE_ROWS];
    PerRow factors;
    int exponents[LANE_ROWS];
    UNROLLED (r, LANE_ROWS) {
        rows.at[r].l = row_sum(rows.at[r].l);
        totals[r] = softmax_denominator(rows.at[r]);
        factors[r] = NUMERATOR_UNIT;
        exponents[r] = 0;
    }
    if (has(VKA_FLAG_SINKS) && split == 0) {
        UNROLLED (r, LANE_ROWS) {
            float sink = load_float(call.sinks, held_head(lane_row(r)));
            factors[r] *= join(totals[r], Denominator(sink, 1)).x;
        }
    }
    UNROLLED (r, LANE_ROWS) factors[r] = factors[r] * reciprocal(totals[r]) * dropout_scale();
    barrier();
    finish_sums(V, factors, exponents);
    store(V, result.o, is_split, heads_on);
    store_logarithms(result, heads_on, totals);
}
