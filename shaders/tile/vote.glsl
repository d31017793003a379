// Answers for the whole workgroup. These pass barriers, and overwrite the staging buffers.
#ifndef VOTE_GLSL
#define VOTE_GLSL

#include "tile/geometry.glsl"

uvec4 max_over_teams(uvec4 values) {
    barrier();
    if (team_lane() == 0) store_quad(team_index(), values);
    barrier();
    uvec4 largest = uvec4(0); // Not `values`: compilers can then see that all lanes agree.
    ROLLED (team, TEAMS_DOWN * TEAMS_ACROSS) largest = max(largest, load_quad(team));
    barrier();
    return largest;
}

uvec4 workgroup_max(uvec4 values) {
    UNROLLED (i, 4) values[i] = team_max(values[i]);
    return max_over_teams(values);
}

bool workgroup_any(bool condition) {
    return max_over_teams(uvec4(team_any(condition))).x != 0;
}

#endif
