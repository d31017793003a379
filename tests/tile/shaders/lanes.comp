// Each invocation reports which scores it has, its rows' maxima and sums, and the result of votes.
#version 460
#include "prelude.glsl"

#include "tile/geometry.glsl"

#include "tile/care.glsl"

#include "jobs.h"
#include "matrices.glsl"

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Job {
    lanes_job fields;
};
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Reports {
    lane_report at[];
};
#define job (Job(launch.parameters).fields)
#define report (Reports(job.reports).at[gl_LocalInvocationIndex])

void report_rows() {
    report.owns_rows = uint(owns_rows());
    report.owns_scores = uint(owns_scores());
    PerRow maxima, sums;
    ROLLED (r, LANE_ROWS) {
        maxima[r] = -LARGEST;
        sums[r] = 0;
    }
    ROLLED (x, LANE_SCORES) {
        uint r = row_of(x);
        float score = element_of(job.scores, lane_row(r), column_of(x));
        maxima[r] = max(maxima[r], score);
        sums[r] += score;
        report.score_rows[x] = lane_row(r);
        report.score_columns[x] = column_of(x);
    }
    ROLLED (r, LANE_ROWS) {
        report.rows[r] = lane_row(r);
        report.maxima[r] = row_max(maxima[r]);
        report.sums[r] = row_sum(sums[r]);
    }
}

uint runs = 0, careful_runs = 0;

void run(bool needs_care) {
    need_care_if(needs_care);
    need_care_if(false); // This takes nothing back.
    runs++;
    careful_runs += uint(is_careful());
}

void report_votes() {
    bool is_voter = gl_LocalInvocationIndex == job.voter;
    report.team = team_index();
    report.team_vote = uint(team_any(is_voter));
    report.workgroup_vote = uint(workgroup_any(is_voter));

    uvec4 numbers;
    ROLLED (i, 4) numbers[i] = uint(element_of(job.numbers, gl_LocalInvocationIndex, i));
    numbers = workgroup_max(numbers);
    ROLLED (i, 4) report.largest[i] = numbers[i];

    WITH_CARE_IF_NEEDED(run(is_voter));
    report.runs = runs;
    report.careful_runs = careful_runs;
}

void main() {
    report_rows();
    report_votes();
}
