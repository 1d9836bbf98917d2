#include "cli/devices/nvidia_smi.h"

#define IS "[ \t]*:[ \t]*"

/* Driver 610 renamed both of the versions. */
static struct extractor branch = {"Version", "(KMD|Driver) Version" IS, "[0-9.]+", .after = ""};
static struct extractor cuda = {"CUDA", "(NVIDIA-SMI.*CUDA|CUDA UMD) Version" IS, "[0-9.]+",
                                .after = ""};

static struct extractor names[] = {
    /* "|   0  NAME   MODE | BUS ... |". The rows of processes have only one cell. */
    {"|", "^[^|]*\\|[| ]*[0-9]+ +", "[^| ]([^|]*[^| ])?",
     .after = " +(On|Off|N/A|ERR!|(WDDM|TCC|MCDM)[^| ]*) *\\|.*\\|"},
    {"Product Name", "Product Name" IS, "[^ \t](.*[^ ])?", .after = " *$"},
    /* "GPU 0: NAME (UUID: ...)". PyTorch's collect_env leaves out the UUID. */
    {"GPU ", "GPU [0-9]+: ", "([^(]|\\([^U])*[^ ]", .after = " *(\\(UUID|$)"},
};

static struct written_driver version_in(const char *line, struct extractor *form)
{
    char word[EXTRACT_SIZE];
    struct written_driver driver = {0};
    if (extract(form, line, word))
        written_driver_read(word, &driver);
    return driver;
}

bool nvidia_smi_read_line(const char *line, struct smi_line *ret)
{
    ret->driver.branch = version_in(line, &branch).branch;
    ret->driver.cuda = version_in(line, &cuda).cuda;
    *ret->gpu = 0;
    for (size_t i = 0; !*ret->gpu && i < sizeof names / sizeof *names; i++)
        extract(&names[i], line, ret->gpu);
    return *ret->gpu || ret->driver.branch || ret->driver.cuda;
}
