/*
 * No remedy may advise the impossible. This goes through GPUs, drivers, code and packages, and
 * reads the versions back from the words that a user would see.
 */
#include "base/string.h"
#include "policy/diagnosis/remedy.h"
#include "policy/tables/releases.h"
#include "tests/unit/scenes.h"
#include "tests/unit/suite.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* These facts are written out again, so that the test does not lean on the product's tables. */
static const struct swept_gpu {
    const char *name;
    unsigned arch, first_cuda, last_cuda, last_driver;
    bool is_jetson;
} gpus[] = {
    {"Tesla K80", 37, 0, VERSION(11, 8), VERSION(11, 4), false},
    {"GeForce GTX 960M", 50, 0, VERSION(12, 9), VERSION(13, 0), false},
    {"Jetson Nano", 53, 0, VERSION(12, 9), VERSION(10, 2), true},
    {"Tesla P100", 60, 0, VERSION(12, 9), VERSION(13, 0), false},
    {"Tesla V100", 70, VERSION(9, 0), VERSION(12, 9), VERSION(13, 0), false},
    {"Tesla T4", 75, VERSION(10, 0), 0, 0, false},
    {"A100", 80, VERSION(11, 0), 0, 0, false},
    {"Jetson AGX Orin", 87, VERSION(11, 4), 0, 0, true},
    {"H100", 90, VERSION(11, 8), 0, 0, false},
    {"B300", 103, VERSION(12, 9), 0, 0, false},
    {"GeForce RTX 5090", 120, VERSION(12, 8), 0, 0, false},
};

static const unsigned drivers[] = {
    0,
    VERSION(10, 2),
    VERSION(11, 4),
    VERSION(11, 8),
    VERSION(12, 2),
    VERSION(12, 7),
    VERSION(12, 8),
    VERSION(13, 0),
    VERSION(13, 2),
};

static const struct swept_package {
    enum package_manager manager;
    const char *name, *version, *file;
    unsigned cuda; /* the only major release that the name stands for, or 0 */
} packages[] = {
    {MANAGER_PIP, NULL, NULL, "/x/libk.so", 0},
    {MANAGER_PIP, NULL, NULL, "/x/libcublas.so.13", 13},
    {MANAGER_PIP, "torch", "2.0.1+cu117", "/x/libtorch_cuda.so", 0},
    {MANAGER_UV, "torch", "2.16.0+cu132", "/x/libtorch_cuda.so", 0},
    {MANAGER_PIP, "cupy-cuda11x", "13.6.0", "/x/cub.so", 11},
    {MANAGER_PIP, "cupy_cuda13x", "14.2.0", "/x/cub.so", 13},
    {MANAGER_PIP, "jax-cuda13-pjrt", "0.12.0", "/x/xla_cuda_plugin.so", 13},
    {MANAGER_PIP, "mxnet-cu110", "1.8.0", "/x/libmxnet.so", 11},
    {MANAGER_PIP, "nvidia-cudnn-cu13", "9.19.0", "/x/libcudnn_ops.so.9", 13},
    {MANAGER_PIP, "nvidia-cuda-nvrtc-cu12", "12.9.86", "/x/libnvrtc.so.12", 12},
    {MANAGER_PIP, "onnxruntime-gpu", "1.23.0", "/x/providers.so", 0},
    {MANAGER_PIP, "onnxruntime-gpu", "1.23.0", "/x/providers.dll", 0},
    {MANAGER_CONDA, "libxgboost", "2.1.4", "/x/libxgboost.so", 0},
    {MANAGER_DPKG, "libk1", "1.0-1", "/x/libk.so", 0},
};

static const struct swept_code {
    const char *targets;
    unsigned toolkit, isa;
    int code;
} codes[] = {
    {"sm_35 sm_52 sm_70", VERSION(10, 2), 0, ERROR_NO_IMAGE},
    {"sm_75 sm_80 sm_90 sm_100 sm_120", VERSION(13, 0), 0, ERROR_NO_IMAGE},
    {"sm_50 sm_70 sm_80 compute_80", VERSION(12, 9), VERSION(8, 8), ERROR_NO_IMAGE},
    {"compute_35", VERSION(11, 8), VERSION(7, 8), ERROR_PTX_VERSION},
    {"compute_50", VERSION(12, 8), VERSION(8, 6), ERROR_PTX_VERSION},
    {"compute_50", 0, VERSION(20, 0), ERROR_PTX_VERSION},
    {"compute_35", VERSION(10, 2), VERSION(6, 5), ERROR_JIT_NOT_FOUND},
    {"sm_90a", VERSION(12, 4), 0, ERROR_NO_IMAGE},
};

/* The faults that lie outside the code come after those of `codes`. */
enum swept_fault {
    FAULT_RUNTIME_11 = COUNT(codes),
    FAULT_RUNTIME_13,
    FAULT_COMPILER,
    FAULT_CPU_ONLY,
    FAULT_COUNT,
};

#define WHEEL "*--index-url*"
#define VARIANT "*pip?uninstall*&&*"
#define SEARCH "kimg?fix*"
#define REBUILD "rebuild*"

/* These are shell patterns for the remedies that name versions, each of which has to come up. */
static const char *const about_versions[] = {
    REBUILD,
    WHEEL,
    VARIANT,
    SEARCH,
    "*that?includes*",
    "*for?Jetson*",
    "*install?'jax?cuda12?'",
    "*cuda-version*",
    "install?a?build?of*with?CUDA",
    "use?the?NVRTC*",
    "pip?install*in?place?of?the?NVRTC*",
    "KIMG_POLICY=jit*",
    "install?a?driver?for*",
    "*cuda-compat*",
    "use?a?build?of?the?program*",
};

struct swept_case {
    const struct swept_gpu *gpu;
    const struct swept_package *package;
    unsigned driver;
    const struct diagnosis *d;
    const char *text;
};

#define REQUIRE(c, condition)                                                                      \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : ck_abort_msg("%s: %s, driver %u, %s, %s:\n%s", #condition, (c)->gpu->name, (c)->driver, \
                        (c)->package->file, cause_name((c)->d->cause), (c)->text))

static const char *after(const char *text, const char *words)
{
    const char *at = strstr(text, words);
    return at ? at + strlen(words) : NULL;
}

static bool driver_runs(const struct swept_gpu *gpu, unsigned driver)
{
    return driver >= gpu->first_cuda && (!gpu->last_driver || driver <= gpu->last_driver);
}

static bool toolkit_targets(const struct swept_gpu *gpu, unsigned cuda)
{
    return cuda >= gpu->first_cuda && (!gpu->last_cuda || cuda <= gpu->last_cuda);
}

static bool major_targets(const struct swept_gpu *gpu, unsigned major)
{
    return major >= VERSION_MAJOR(gpu->first_cuda) &&
           (!gpu->last_cuda || major <= VERSION_MAJOR(gpu->last_cuda));
}

static void check_drivers(const struct swept_case *c)
{
    const char *driver = after(c->text, "driver for CUDA ") ?: after(c->text, "release with CUDA ");
    if (driver) {
        REQUIRE(c, driver_runs(c->gpu, version_of_string(driver)));
        REQUIRE(c, version_of_string(driver) > c->driver);
        REQUIRE(c, c->gpu->is_jetson == (strstr(c->text, "JetPack") != NULL));
        REQUIRE(c, c->gpu->is_jetson || !c->gpu->last_driver || strstr(driver, "up to branch"));
    }
    REQUIRE(c, !c->gpu->last_driver || !strstr(c->text, "the newest driver"));
    REQUIRE(c, !strstr(c->text, "cuda-compat-12-7") && !strstr(c->text, "==12.7"));
    const char *named = after(c->text, "--driver ");
    if (named && !string_starts(named, "any"))
        REQUIRE(c, driver_runs(c->gpu, version_of_string(named)));
    else if (named)
        REQUIRE(c, cause_is_arch(c->d->cause));
}

/* Both ends of a range of toolkits have to target the GPU, and an open end must be open for it. */
static void check_toolkits(const struct swept_case *c)
{
    const char *range = after(c->text, "using CUDA ")      ?: after(c->text, "made for CUDA ")
                        ?: after(c->text, "program for CUDA ") ?: after(c->text, "ptxas of CUDA ")
                        ?: after(c->text, "use the NVRTC of CUDA ");
    if (!range)
        return;
    const char *rest = range + strspn(range, "0123456789.");
    REQUIRE(c, toolkit_targets(c->gpu, version_of_string(range)));
    if (string_starts(rest, " to "))
        REQUIRE(c, toolkit_targets(c->gpu, version_of_string(after(rest, " to "))));
    REQUIRE(c, !string_starts(rest, " or later") || !c->gpu->last_cuda);
    REQUIRE(c, !string_starts(rest, " or older") || !c->gpu->first_cuda);
}

static void check_packages(const struct swept_case *c)
{
    const struct swept_package *package = c->package;
    const char *pin = after(c->text, "'cuda-version>=");
    if (pin) {
        REQUIRE(c, toolkit_targets(c->gpu, version_of_string(pin)));
        REQUIRE(c, !c->driver || VERSION_MAJOR(version_of_string(pin)) <= VERSION_MAJOR(c->driver));
    }
    const char *installed = after(c->text, "pip install ");
    const char *tag = installed ? after(installed, "/whl/cu") ?: after(installed, "cuda") : NULL;
    if (tag && ascii_is_digit(*tag)) {
        unsigned major = 10 + (unsigned)(tag[1] - '0');
        REQUIRE(c, major_targets(c->gpu, major));
        REQUIRE(c, !c->driver || major <= VERSION_MAJOR(c->driver) || strstr(c->text, "# needs"));
    }
    if (package->cuda && !major_targets(c->gpu, package->cuda))
        REQUIRE(c, !strstr(c->text, "install a build of") || !strstr(c->text, "that includes"));
    if (string_matches_any("*/libcublas* */libcudnn*", package->file))
        REQUIRE(c, !strstr(c->text, "rebuild"));
    if (c->d->is_windows)
        REQUIRE(c, !string_matches_any("*KIMG_POLICY* *LD_LIBRARY_PATH*", c->text));
    if (c->d->is_windows && string_starts(c->text, "kimg fix"))
        REQUIRE(c, strstr(c->text, " --platform win_amd64 ") != NULL);
    if (!package->name || package->manager > MANAGER_UV || c->d->in_memory)
        REQUIRE(c, !strstr(c->text, "kimg fix"));
}

static void conclude_outside(struct scene *s, enum swept_fault fault)
{
    struct diagnosis *d = &s->d;
    unsigned driver = d->device->driver;
    if (fault == FAULT_CPU_ONLY) {
        d->cause = CAUSE_CPU_ONLY;
        d->framework = framework_of_core("libjax_common.so");
    } else if (fault == FAULT_COMPILER) {
        d->compiler = "NVRTC";
        d->compiler_release = VERSION(12, 9);
        d->compiler_package = d->package;
        d->writes_ptx = true;
        d->cause = driver && driver < d->compiler_release ? CAUSE_PTX_TOO_NEW : CAUSE_NONE;
    } else {
        d->runtime = fault == FAULT_RUNTIME_11 ? VERSION(11, 0) : VERSION(13, 0);
        d->cause = driver && driver < d->runtime ? CAUSE_DRIVER_TOO_OLD : CAUSE_NONE;
    }
}

static struct scene *scene_of(const struct swept_case *c, size_t fault)
{
    const struct swept_code *code = &codes[fault < COUNT(codes) ? fault : 0];
    struct scene *s = scene_of_images(c->gpu->name, c->gpu->arch, c->driver, code->targets);
    if (c->package->name)
        scene_set_package(s, c->package->manager, c->package->name, c->package->version);
    s->d.file = c->package->file;
    s->d.is_windows = string_ends(s->d.file, ".dll");
    s->d.gpus_are_named = true;
    s->d.code = code->code;
    for (size_t i = 0; i < s->unit.image_count; i++) {
        s->images[i].toolkit = code->toolkit;
        s->images[i].isa = s->images[i].kind == IMAGE_PTX ? code->isa : 0;
    }
    if (fault < COUNT(codes))
        diagnosis_conclude(&s->d, &s->unit);
    else
        conclude_outside(s, (enum swept_fault)fault);
    return s;
}

/* Returns a bit for each of `about_versions` that was offered. */
static uint64_t sweep_case(struct swept_case c, size_t fault, bool in_memory)
{
    struct scene *s = scene_of(&c, fault);
    s->d.in_memory = in_memory && fault < COUNT(codes);
    AUTO(remedies) remedies;
    remedies_init(&s->d, &remedies);
    uint64_t kinds = 0;
    bool has_rebuild = false;
    c.d = &s->d;
    for (size_t i = 0; s->d.cause != CAUSE_NONE && i < remedies.count; i++) {
        c.text = text_string(&remedies.items[i].words);
        check_drivers(&c);
        check_toolkits(&c);
        check_packages(&c);
        REQUIRE(&c, !has_rebuild || !string_matches_any(WHEEL " " VARIANT " " SEARCH, c.text));
        has_rebuild |= string_matches_any(REBUILD, c.text);
        for (size_t kind = 0; kind < COUNT(about_versions); kind++)
            kinds |= (uint64_t)string_matches_any(about_versions[kind], c.text) << kind;
    }
    return kinds;
}

START_TEST(test_no_remedy_is_impossible)
{
    uint64_t kinds = 0;
    for (const struct swept_gpu *gpu = gpus; gpu < gpus + COUNT(gpus); gpu++) {
        for (size_t i = 0; i < COUNT(drivers) * COUNT(packages); i++) {
            struct swept_case c = {gpu, &packages[i / COUNT(drivers)],
                                   .driver = drivers[i % COUNT(drivers)]};
            for (size_t fault = 0; fault < FAULT_COUNT; fault++)
                kinds |= sweep_case(c, fault, false) | sweep_case(c, fault, true);
        }
    }
    for (size_t i = 0; i < COUNT(about_versions); i++)
        ck_assert_msg(kinds >> i & 1, "remedy %s never came up", about_versions[i]);
}
END_TEST

UNIT_SUITE(remedy_sweep)
{
    tcase_add_test(tcase, test_no_remedy_is_impossible);
}
