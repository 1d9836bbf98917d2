#include "cli/devices/nvidia_smi.h"

#define IS "[ \t]*:[ \t]*"
#define END "([^0-9]|$)"

/* Driver 610 renamed both of the versions. */
static struct extractor branch = {"Version", "(KMD|Driver) Version" IS, "[3-9][0-9]{2}",
                                  .after = END};
static struct extractor cuda = {"CUDA", "(NVIDIA-SMI.*CUDA|CUDA UMD) Version" IS,
                                "([7-9]|[12][0-9])\\.[0-9]+", .after = END};

static struct extractor names[] = {
    /* "|   0  NAME   MODE | BUS ... |". The rows of processes have only one cell. */
    {"|", "^[^|]*\\|[| ]*[0-9]+ +", "[^| ]([^|]*[^| ])?",
     " +(On|Off|N/A|ERR!|(WDDM|TCC|MCDM)[^| ]*) *\\|.*\\|", .flags = REG_ICASE},
    {"Product Name", "Product Name" IS, "[^ \t](.*[^ ])?", .after = " *$"},
    /* "GPU 0: NAME (UUID: ...)". PyTorch's collect_env leaves out the UUID. */
    {"GPU ", "GPU [0-9]+: ", "([^(]|\\([^U])*[^ ]", .after = " *(\\(UUID|$)"},
};

void nvidia_smi_read_line(const char *line, struct smi_line *ret)
{
    *ret = (struct smi_line){0};
    extract(&branch, line, ret->branch);
    extract(&cuda, line, ret->cuda);
    for (size_t i = 0; !*ret->gpu && i < sizeof names / sizeof *names; i++)
        extract(&names[i], line, ret->gpu);
}
