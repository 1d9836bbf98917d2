#include "cli/devices/device_list.h"
#include "base/text.h"
#include "probe/machine/gpu_names.h"
#include "tests/unit/suite.h"

#include <stdio.h>

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

/* The architectures that a text gives, or "" if it is refused. */
static const struct {
    const char *text, *archs;
} spellings[] = {
    {"sm_86", "86"},
    {"SM86", "86"},
    {"8.6", "86"},
    {"86", "86"},
    {"8,6", "86"},
    {" (8, 6) ", "86"},
    {"12,0", "120"},
    {"compute_90a", "90"},
    {"sm_130", "130"},
    {"7.5;8.6", "75 86"},
    {"7,5;8,6", "75 86"},
    {"75,86", "75 86"},
    {"7.5, 8.6", "75 86"},
    {"7.0 8.0 9.0+PTX", "70 80 90"},
    {"75-real;86-virtual;", "75 86"},
    {"T4,A100", "75 80"},
    {"NVIDIA A100, 8.0", "80"},
    {"rtx3090", "86"},
    {"3090", "86"},
    {"980", "52"},
    {"GeForceRTX3090Ti", "86"},
    {"rtxa6000", "86"},
    {"NVIDIA GeForce RTX 3090", "86"},
    {"NVIDIA GeForce RTX 4070 Ti SUPER", "89"},
    {"NVIDIA GeForce RTX 3050 6GB Laptop GPU", "86"},
    {"GeForce GTX 1070 with Max-Q Design", "61"},
    {"Tesla V100-SXM2-32GB", "70"},
    {"Tesla P100-PCIE-16GB", "60"},
    {"NVIDIA A100-SXM4-40GB MIG 1g.5gb", "80"},
    {"NVIDIA H100 80GB HBM3", "90"},
    {"NVIDIA GH200 144G HBM3e", "90"},
    {"NVIDIA A10G", "86"},
    {"NVIDIA A40-8Q", "86"},
    {"Tesla K80", "37"},
    {"Quadro M2000M", "50"},
    {"Quadro M2000", "52"},
    {"GeForce 940MX", "50"},
    {"GeForce GTX TITAN X", "52"},
    {"TITAN X (Pascal)", "61"},
    {"Quadro RTX 6000", "75"},
    {"NVIDIA RTX 6000 Ada Generation", "89"},
    {"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "120"},
    {"Orin (nvgpu)", "87"},
    {"Jetson Nano", "53"},
    {"Jetson Orin Nano 8GB", "87"},
    {"NVIDIA B300 SXM6 AC", "103"},
    {"NVIDIA A800 40GB Active", "80"},
    {"NVIDIA A800 80GB PCIe LC", "80"},
    {"NVIDIA A100-PG509-200", "80"},
    {"NVIDIA PG506-232", "80"},
    {"NVIDIA H20-3e", "90"},
    {"NVIDIA RTX A4500 Embedded GPU", "86"},
    {"NVIDIA RTX 5000 Ada Generation Embedded GPU", "89"},
    {"NVIDIA GeForce RTX 3050 OEM", "86"},
    {"NVIDIA GeForce RTX 3050 A Laptop GPU", "89"},
    {"GRID A100D-4C", "80"},
    {"GRID A100-1-5C", "80"},
    {"GRID V100DX-32C", "70"},
    {"GRID P40-1B", "61"},
    {"GRID T4-2B4", "75"},
    {"grid m60-1a", "52"},
    {"GRID RTX6000P-4Q", "75"},
    {"NVIDIA RTXA6000-48Q", "86"},
    {"NVIDIA RTX6000-Ada-4Q", "89"},
    {"NVIDIA L40S-48Q", "89"},
    {"NVIDIA H100XM-1-10CME", "90"},
    {"NVIDIA RTX Pro 6000 Blackwell DC-1-24Q", "120"},
    {"GRID K520", "30"},
    {"GRID A100D", ""},
    {"GRID Z9-4C", ""},
    {"A40-8Q T4", ""},
    {"PG999-210", ""},
    {"TITAN X", ""},
    {"RTX 6000", ""},
    {"GT 730", ""},
    {"GTX 3090", ""},
    {"rtx3090 rtx4090", ""},
    {"RTX 3090 8.6", ""},
    {"8", ""},
    {"8.", ""},
    {"8.65", ""},
    {"7,5,8,6", ""},
    {"NVIDIA", ""},
    {"8.6;what", ""},
    {" ; ", ""},
    {"name, compute_cap\r\nTesla T4, 7.5\r\nUnheard Of, 13.0\r\n", "75 130"},
    {"\xef\xbb\xbfTesla T4, 7.5\nTITAN X, 6.1", "75 61"},
    {"Our GPUs\n\nindex;name;compute_cap\n0;\"A, B\";8,6\n1;H100;9\n;;\n", "86 90"},
    {"compute_cap\r7.5\r7.5\r8,6\r", "75 86"},
    {"# old driver\nTesla K80, [N/A]\n", "37"},
    {"```\n0, Tesla\xc2\xa0T4, 15360 MiB, 7.5\n1, Unheard Of, 1 MiB, 13.0\n```\n", "75 130"},
    {"Tesla T4, 7,5\n", ""},
    {"name, compute_cap\nTesla T4, 7,5\n", ""},
    {"T4, A100\n8.9\n", "75 80 89"},
    {"name, compute_cap\n", ""},
    {"name, compute_cap\nTesla T4, 7.5\nUnheard Of, [N/A]\n", ""},
    {"name, compute_cap\nTesla T4, 7.55\n", ""},
    {"node,name,compute_cap\n-,-,-\na,T4,7.5\nb,A100,8.0\nTotal,,15.5\n", "75 80"},
    {"all", "30 35 37 50 52 60 61 70 75 80 86 89 90 100 103 120 121"},
    {"Ampere", "80 86"},
    {"ada hopper", "89 90"},
    {"Ada Lovelace;T4", "89 75"},
    {"jetson", "32 53 62 72 87 110"},
    {"sm_90+", "90 100 103 120 121"},
    {"7.0 8.7+", "70 87 89 90 100 103 120 121"},
    {"blackwell+", "100 103 120 121"},
    {"+", ""},
    {"T4,B300+", "75 103 120 121"},
    {"sm_80, sm_120+", "80 120 121"},
    {"GeForce GTX 108...", "61"},
    {"Tesla V100S-PCI...", "70"},
    {"NVIDIA A100-SXM...", "80"},
    {"NVIDIA A100 80G...", "80"},
    {"NVIDIA RTX 4000 Ada Gene...", "89"},
    {"NVIDIA RTX PRO 6000 Blac...", "120"},
    {"NVIDIA GeForce RTX 3080 ...", "86"},
    {"Quadro RTX 500...", "75"},
    {"NVIDIA GeForce RTX 3050 ...", ""},
    {"NVIDIA GeForce ...", ""},
    {"NVIDIA RTX 6000...", ""},
    {"NVIDIA A10...", ""},
    {"GeForce GTX 9...", ""},
    {"GeForce GTX TIT...", ""},
    {"GPU 0: Tesla T4 (UUID: GPU-1f2e)", "75"},
    {"$ nvidia-smi -L\nGPU 0: NVIDIA A30 (UUID: GPU-1)\n  MIG 1g.6gb  Device  0: (UUID: MIG-2)\n"
     "b: GPU 10: NVIDIA L4 (UUID: GPU-3)\n",
     "80 89"},
    {"GPU 0: Tesla T4 (UUID: GPU-1)\nGPU 1: NVIDIA Z9 (UUID: GPU-2)\n", ""},
    {"GPU 0: Tesla T4 (UUID: GPU-1)\nUnable to determine the device handle for gpu 1\n", ""},
    {"GPU 0: Tesla T4 (UUID: GPU-1) GPU 1: NVIDIA A30 (UUID: GPU-2) MIG 1g.6gb Device 0: (UUID: "
     "MIG-3) GPU 2: NVIDIA L4 (UUID: GPU-4)",
     "75 80 89"},
    {"GPU 0: Tesla T4 (UUID: GPU-1) GPU 1: NVIDIA Z9 (UUID: GPU-2)\n", ""},
    {"gpu:v100:8", "70"},
    {"gpu:a100_3g.20gb:2(S:0,1),shard:8,gpu:rtx_4090:1,gpu:v100-32", "80 89 70"},
    {"cpu=8,gres/gpu:nvidia_h100_80gb_hbm3=4", "90"},
    {"NODELIST GRES\ncpu* (null)\ngpu gpu:2080ti:4(S:0-1)\n(null)\nGres=gpu:3090:2\n", "75 86"},
    {"gpu:32", ""},
    {"gpu:80:2", ""},
    {"gpu:v100:8\ngpu:tesla:2\n", ""},
    {"Tesla V100-SXM2-32GB, 8\n", ""},
    {"NVIDIA A100, 8\n", "80"},
    {"Unheard Of, 8\n", ""},
    {"Tesla T4, 45\n", ""},
    {"TITAN X, 8.6\n", ""},
    {"name, compute_cap\nTesla T4, 8.6\n", ""},
    {"name, count\nTesla V100, 8\n", "70"},
    {"name, gpu_name\nt4, A100\n", "80"},
    {"node,name,compute_cap\nsum,T4,7.5\nb,A100,8.0\n", "75 80"},
    {"Field \"compute_cap\" is not a valid field to query.\n\nname, compute_cap\nA100, 8.0\n", ""},
    {"Ours\nNo devices were found\nname, compute_cap\nA100, 8.0\n", ""},
    {"Ours\nT4, 7.5\nname, compute_cap\nA100, 8.0\n", ""},
    {"TITAN X\nname, compute_cap\nA100, 8.0\n", ""},
    {"NVIDIA Z900, [N/A]\nname, compute_cap\nA100, 8.0\n", ""},
};

START_TEST(test_spelling)
{
    struct device_list list = {0};
    struct device_error error;
    bool fine = device_list_add_text(&list, spellings[_i].text, &error);
    char got[128] = "";
    for (size_t i = 0; i < list.count; i++)
        snprintf(got + strlen(got), 8, "%s%u", i ? " " : "", list.devices[i].arch);
    ck_assert_msg(strcmp(got, spellings[_i].archs) == 0, "'%s' gave '%s'", spellings[_i].text, got);
    ck_assert(fine == (list.count > 0));
}
END_TEST

#define OLD_TABLE(name)                                                                 \
    "Wed Jul  1 21:51:11 2020\n"                                                        \
    "+-----------------------------------------------------------------------------+\n" \
    "| NVIDIA-SMI 450.57       Driver Version: 450.57       CUDA Version: 11.0     |\n" \
    "| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |\n" \
    "|===============================+======================+======================|\n" \
    "|   0  " name " | 00000000:17:00.0 Off |                  N/A |\n"                 \
    "|  0%   39C    P8     9W / 250W |      7MiB / 12196MiB |      0%      Default |\n" \
    "  \n"                                                                              \
    "|    0   N/A  N/A      1234    C+G   C:\\T4\\explorer.exe            N/A      |\n"
#define NEW_TABLE                                                                      \
    "Sun Jun  7 08:16:57 2026       \n"                                                \
    "| NVIDIA-SMI 610.43.02     KMD Version: 610.43.02     CUDA UMD Version: 13.3 |\n" \
    "|   0  NVIDIA B200                 On  |   00000000:63:00.0 Off |          0 |\n" \
    "|  10  NVIDIA GeForce RTX 3080 ... WDDM |   00000000:68:00.0  On |       N/A |\n" \
    "|  0    1   0   0  |              38MiB /  9728MiB    | 14      0 |  1   0   |\n"

/* Each GPU as ARCH/DRIVER, where "-" is this machine's driver and "?" is an unknown one. */
static const struct {
    const char *text, *pairs;
} fleets[] = {
    {"name, driver_version\nT4, 535.104.05\nT4, 535.161.08\nT4, 580.65.06\n", "75/535 75/580"},
    {"Driver Version;GPU Name\r\n551,86;T4\r\n=\"470.82\";A100\r\n", "75/551 80/470"},
    {"name,driver\nT4,12.2\nA100,[N/A]\nH100,\n", "75/12020 80/? 90/?"},
    {"name, driver_model.current\nT4, N/A\n", "75/-"},
    {"Tesla T4, 7.5, 535.104.05\nH100, 570.26\n8.6, 550.54.14\n", "75/535 90/570 86/550"},
    {"H100;9;551,86\nK80;[N/A];470.82.01\n", "90/551 37/470"},
    {"H100, 9.0, 700.00\n", "90/-"},
    {"name, kmd_version\nT4, 610.43.02\n", "75/610"},
    {"name, driver_version [old; see the next], kmd_version\nT4, [N/A], 610.43.02\n", "75/610"},
    {OLD_TABLE("GeForce GTX 108...  Off "), "61/450"},
    {"me@a:~$ nvidia-smi\n" OLD_TABLE("TITAN Xp  On") NEW_TABLE, "61/450 100/610 86/610"},
    {NEW_TABLE "GPU 0: Tesla T4 (UUID: GPU-1)\n", "100/610 86/610 75/-"},
    {OLD_TABLE("NVIDIA GeForce ...  Off ") NEW_TABLE, ""},
    {NEW_TABLE OLD_TABLE("ERR!  Off "), ""},
    {NEW_TABLE OLD_TABLE("Tesla T4  Odd"), ""},
    {NEW_TABLE "NVIDIA-SMI has failed because it couldn't communicate with the driver.\n", ""},
    {"name, driver_version\nT4, 53510405\n", ""},
    {"name, driver_version\nT4, 535,104\n", ""},
};

START_TEST(test_drivers_of_a_table)
{
    struct device_list list = {0};
    struct device_error error;
    device_list_add_text(&list, fleets[_i].text, &error);
    AUTO(text) got = {0};
    for (const struct device *gpu = list.devices; gpu < list.devices + list.count; gpu++) {
        text_printf(&got, "%s%u/", got.length ? " " : "", gpu->arch);
        if (gpu->driver || gpu->driver_branch)
            text_printf(&got, "%u", gpu->driver + gpu->driver_branch);
        else
            text_add(&got, gpu->driver_is_named ? "?" : "-");
    }
    ck_assert_str_eq(text_string(&got), fleets[_i].pairs);
}
END_TEST

START_TEST(test_utf16_and_the_line_of_an_error)
{
    static const uint16_t table[] = u"\ufeffname, compute_cap\r\nT4, 7.5\r\nX1, ?\r\n";
    struct device_list list = {0};
    struct device_error error;
    ck_assert(!device_list_add_table(&list, cursor_over(table, sizeof table - 2), &error));
    ck_assert_uint_eq(error.line, 3);
    ck_assert_str_eq(error.word, "X1");
    ck_assert(device_list_add_table(&list, cursor_over(table, sizeof table - 16), &error));
    ck_assert_str_eq(list.devices[0].name, "T4");
}
END_TEST

START_TEST(test_too_many)
{
    char text[2048] = "";
    for (unsigned arch = 100; arch <= 100 + DEVICE_LIST_LIMIT; arch++)
        snprintf(text + strlen(text), 8, "%u;", arch);
    struct device_list list = {0};
    struct device_error error;
    ck_assert(!device_list_add_text(&list, text, &error));
    ck_assert_int_eq(error.kind, DEVICE_TOO_MANY);
}
END_TEST

/* Otherwise a candidate that is offered for an ambiguous name could not be typed back. */
START_TEST(test_every_model_can_be_named)
{
    size_t count = gpu_table_count;
    const struct gpu_series *series = gpu_table;
    for (size_t i = 0; i < count; i++) {
        for (const char *at = series[i].models; *at; at += strspn(at, ", ")) {
            char name[64];
            int length = (int)strcspn(at, ",");
            snprintf(name, sizeof name, "%s %.*s", series[i].brand, length, at);
            ck_assert_msg(gpu_arch_of_name(name) == series[i].arch, "%s", name);
            at += length;
        }
    }
}
END_TEST

UNIT_SUITE(device_list)
{
    tcase_add_loop_test(tcase, test_spelling, 0, COUNT(spellings));
    tcase_add_loop_test(tcase, test_drivers_of_a_table, 0, COUNT(fleets));
    tcase_add_test(tcase, test_utf16_and_the_line_of_an_error);
    tcase_add_test(tcase, test_too_many);
    tcase_add_test(tcase, test_every_model_can_be_named);
}
