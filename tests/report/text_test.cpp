// What the report makes of other programs' output.
#include <gtest/gtest.h>

#include <string>

extern "C" {
#include "cli/report/privacy.h"
#include "cli/report/speed.h"
}

namespace {

std::string take(cli_text &text) {
    std::string result = cli_text_string(&text);
    cli_text_free(&text);
    return result;
}

std::string anonymous(const cli_person &person, const char *line) {
    cli_text text = {};
    cli_add_anonymous_line(&text, line, &person);
    return take(text);
}

TEST(Privacy, HidesTheHomeFolderHoweverItIsSpelt) {
    const cli_person person = {"C:\\Users\\Zoë Li", "Zoë Li"};
    EXPECT_EQ(anonymous(person, "in C:\\Users\\Zoë Li\\AppData"), "in ~\\AppData");
    EXPECT_EQ(anonymous(person, "'c:\\\\users\\\\Zoë Li\\\\x.py'"), "'~\\\\x.py'");
    EXPECT_EQ(anonymous(person, "C:/Users/Zoë Li"), "~");
    EXPECT_EQ(anonymous(person, "C:\\Users\\ZOLI~1\\Temp"), "C:\\Users\\<user>\\Temp");
    EXPECT_EQ(anonymous(person, "C:\\Users\\Zo\xEB Li\\Temp"), "C:\\Users\\<user>\\Temp");
    EXPECT_EQ(anonymous(person, "C:\\Users\\Zoë Lim\\x"), "C:\\Users\\<user>\\x");
    EXPECT_EQ(anonymous(person, "D:\\Zoë Li\\ComfyUI"), "D:\\<user>\\ComfyUI");
}

TEST(Privacy, HidesTheNameButNotWordsLikeIt) {
    const cli_person person = {"/data/amd", "amd"};
    EXPECT_EQ(anonymous(person, "AMD Radeon, amdgpu"), "AMD Radeon, amdgpu");
    EXPECT_EQ(anonymous(person, "/tmp/cache-amd/x by amd"), "/tmp/cache-<user>/x by <user>");
    EXPECT_EQ(anonymous(person, "/mnt/AMD/x:/data/amd/y"), "/mnt/<user>/x:~/y");
    EXPECT_EQ(anonymous({}, "/home/kim/x and /usr/lib\nmore"), "/home/<user>/x and /usr/lib");
}

TEST(Privacy, HidesUuidsButNotDeviceIds) {
    EXPECT_EQ(anonymous({}, "GPU (0123456789abcdef0123456789ABCDEF)"), "GPU (<id>)");
    EXPECT_EQ(anonymous({}, "GPU-01234567-89ab-cdef-0123-456789abcdef"), "GPU-<id>");
    EXPECT_EQ(anonymous({}, "device 1002:744c driver 1:00800154"),
              "device 1002:744c driver 1:00800154");
}

TEST(Speed, HoldsEachRowToItsOwnCeiling) {
    cli_speed speed = {};
    cli_speed_read_ceilings(&speed, "quantity,value\nmemory_bytes,8e+11\nvector_flops,4e+13\n");
    cli_speed_read_bench(&speed, "flux-1024 fp16 forward matrix 5218.0 50 21.7 3.0e-04\n");
    cli_speed_read_ceilings(&speed, "matrix_flops,1e+14\n");
    cli_speed_read_bench(
        &speed, "path:   matrix (a reason of more than eight words is no row of the table)\n\n"
                "shape      type  pass      path     microseconds   TFLOP/s     GB/s    error\n"
                "flux-1024  fp16  backward  matrix        21743.0        30     10.4  3.1e-04\n"
                "flux-1024  bf16  forward   portable      26092.0        10      4.3  nan  WRONG\n"
                "llama3-decode-32k fp16 forward matrix      223.7       2.4      600  2.0e-04\n"
                "sdxl-self  fp16  forw");
    EXPECT_EQ(take(speed.rows),
              "| flux-1024 | fp16 | forward | matrix | 5218.0 | 50 | 21.7 | | 3.0e-04 |\n"
              "| flux-1024 | fp16 | backward | matrix | 21743.0 | 30 | 10.4 | 30% of matrix | "
              "3.1e-04 |\n"
              "| flux-1024 | bf16 | forward | portable | 26092.0 | 10 | 4.3 | 25% of vector | "
              "nan **WRONG** |\n"
              "| llama3-decode-32k | fp16 | forward | matrix | 223.7 | 2.4 | 600 | 75% of memory | "
              "2.0e-04 |\n");
}

} // namespace
