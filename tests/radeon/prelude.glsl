// What the small shaders start with. Their one buffer can be seen as any type.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_rotate : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_EXT_bfloat16 : require

layout(local_size_x = 128) in;
layout(push_constant) uniform Constants {
    uvec2 address;
};

// clang-format off
#define VIEW(Name, type, alignment) \
    layout(buffer_reference, scalar, buffer_reference_align = alignment) buffer Name { type at[]; }; \
    layout(buffer_reference, scalar, buffer_reference_align = alignment) \
        restrict readonly buffer Fixed##Name { type at[]; };
VIEW(Bytes, uint8_t, 1)
VIEW(Shorts, uint16_t, 2)
VIEW(Words, uint, 4)
VIEW(Pairs, uvec2, 8)
VIEW(Triples, uvec3, 4)
VIEW(Quads, uvec4, 16)
layout(binding = 0) buffer Bound { uint bound[]; };
layout(binding = 0) restrict readonly buffer FixedBound { uint fixed_bound[]; };
// clang-format on

#define words Words(address).at
