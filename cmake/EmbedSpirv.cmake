# cmake -D NAME=name -D INPUTS=a.spv,b.spv -D OUTPUT=pack.c -D COMPRESS=bool -P EmbedSpirv.cmake
#
# Writes the modules, end to end, as the vka__spirv_pack of src/vk/spirv_pack.h.

string(REPLACE , ";" INPUTS "${INPUTS}")
set(end 0)
set(offsets 0)
foreach(input IN LISTS INPUTS)
    file(SIZE "${input}" size)
    math(EXPR end "${end} + ${size}")
    string(APPEND offsets ", ${end}")
endforeach()

set(joined "${OUTPUT}.bin")
execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${INPUTS} OUTPUT_FILE "${joined}"
                COMMAND_ERROR_IS_FATAL ANY)
file(SHA1 "${joined}" hash)
string(SUBSTRING ${hash} 0 8 hash)
if(COMPRESS)
    file(ARCHIVE_CREATE OUTPUT "${OUTPUT}.zst" PATHS "${joined}" FORMAT raw COMPRESSION Zstd
         COMPRESSION_LEVEL 9)
    file(RENAME "${OUTPUT}.zst" "${joined}")
endif()
file(READ "${joined}" bytes HEX)
file(REMOVE "${joined}")
string(REGEX REPLACE "................................" "\\0\n" bytes "${bytes}")
string(REGEX REPLACE "[0-9a-f][0-9a-f]" "0x\\0," bytes "${bytes}")

file(WRITE "${OUTPUT}" "#include \"vk/spirv_pack.h\"
static const uint8_t bytes[] = {
${bytes}};
static const uint32_t offsets[] = {${offsets}};
const vka__spirv_pack vka__pack_${NAME} = {bytes, sizeof bytes, ${end}, offsets, 0x${hash}};
")
