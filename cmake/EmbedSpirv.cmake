# cmake -D NAME=name -D INPUT=module.spv -D OUTPUT=module.c -P EmbedSpirv.cmake
#
# Packs a module as vka__spirv_unpack in src/vk/spirv.h reads it.

file(READ "${INPUT}" bytes HEX)
file(SIZE "${INPUT}" size)
string(REGEX REPLACE "(..)(..)(..)(..)" "0x8000,0x\\4\\3,0x\\2\\1,\n" halves "${bytes}")
string(REGEX REPLACE "0x8000,0x0000,(0x[0-7])" "\\1" halves "${halves}")
file(WRITE "${OUTPUT}" "#include <stddef.h>
#include <stdint.h>
const uint16_t vka__spirv_${NAME}[] = {
${halves}};
const size_t vka__spirv_${NAME}_size = ${size};
")
