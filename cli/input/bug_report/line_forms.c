#include "base/string.h"
#include "cli/devices/nvidia_smi.h"
#include "cli/input/bug_report/package_lists.h"
#include "probe/machine/gpu_names.h"

#include <stdio.h>

#define VALUE_LIMIT 64
#define WORD_START "(^|[^[:alnum:]_])"
#define ITEM_START "(^|[/,;] )"
#define REMARK "( \\([^)]*\\))?"
#define IS "( version)?" REMARK " *: *"
#define SYSTEM_IS WORD_START "(OS|system|platform)( [a-z ]*)?" REMARK " *:"
#define GPU "[a-z][[:alnum:] .-]*"
#define BRANCH "[3-9][0-9]{2}"
#define TWO_PARTS "[0-9]{1,2}\\.[0-9]"
#define PYTHON "3\\.[0-9]{1,2}"
#define SITE "(site|dist)-packages"
#define NAME "[[:alnum:]][[:alnum:]_.-]*"
#define TAIL "(\\.[0-9]+)*((a|b|rc)[0-9]+)?(\\.post[0-9]+)?(\\.dev[0-9]+)?(\\+[[:alnum:].]+)?"

/* A line states each fact at most once. */
struct line_form {
    enum fact fact;
    const char *meaning; /* If it is not NULL, it replaces the value. */
    struct extractor extractor;
};

// clang-format off
#define TAKE(fact, keyword, before, value, after) \
    {FACT_##fact, NULL, {keyword, before, value, after, .flags = REG_ICASE}}
#define MEANS(fact, keyword, expression, meaning) \
    {FACT_##fact, meaning, {keyword, "", expression, "", .flags = REG_ICASE}}

static struct line_form forms[] = {
    TAKE(GPU, "gpu", WORD_START "GPUs?( [0-9,]+| model[a-z ]*| name)? *: *", GPU, ""),
    TAKE(GPU, "cuda:", "cuda:[0-9]+ ", GPU, " :"),                           /* ComfyUI, Forge */
    TAKE(GPU, "name:", "name: ", GPU, "(, pci bus id| computeCap| major:)"), /* TensorFlow */
    TAKE(GPU, "capability", "Device [0-9]+: ", GPU, ", compute capability"), /* llama.cpp */
    TAKE(GPU, "compute=", "library=cuda.* (name|description)=\"", GPU, ""),  /* Ollama */
    TAKE(GPU, "capability", "Found GPU[0-9]+ ", GPU, " which is of"),        /* PyTorch */
    TAKE(GPU, "capability", "", GPU, " with CUDA capability sm_"),
    TAKE(GPU, ", ", "^", GPU, ", (" TWO_PARTS ", )?" BRANCH "\\.[0-9.]+(,|$)"), /* nvidia-smi's CSV */
    TAKE(DRIVER, ", ", "^((NVIDIA|GeForce|Quadro|Tesla)[^,]*|[^,]+, " TWO_PARTS "), ", BRANCH,
         "\\.[0-9.]+(,|$)"),
    TAKE(DRIVER, "driver", "driver" IS, BRANCH, "\\.[0-9]{2}"),
    TAKE(DRIVER_CUDA, "driver=", "library=cuda.* driver=", TWO_PARTS, ""),
    TAKE(TORCH_CUDA, "to build", "CUDA used to build PyTorch" IS, TWO_PARTS, ""),

    /* Linux comes first, because WSL takes Linux's packages. */
    MEANS(SYSTEM, ":", SYSTEM_IS ".*(linux|wsl|ubuntu|debian|centos|fedora|red hat)", "Linux"),
    MEANS(SYSTEM, "-packages/", "(^|[ \"'])/[^ \"]*/" SITE "/", "Linux"),
    MEANS(SYSTEM, "[GCC", "\\[GCC [0-9]", "Linux"),
    MEANS(SYSTEM, ":", SYSTEM_IS " *((microsoft )?win(dows|32|-| ?1[01])|nt$)", "Windows"),
    MEANS(SYSTEM, "windows 1", ITEM_START "Windows 1[01]( [/,;] |$)", "Windows"),
    MEANS(SYSTEM, ":\\", "[a-z]:\\\\[^\">]*\\.(py|pyd|dll)([^a-z]|$)", "Windows"),
    MEANS(SYSTEM, "[MSC", "\\[MSC v\\.", "Windows"),
    MEANS(PROCESSOR, "64", "x86[_-]64|amd64|linux-64", "x86_64"),
    MEANS(PROCESSOR, "64", "aarch64|arm64", "aarch64"),
    TAKE(GLIBC, "glibc", "glibc-?2\\.", "[0-9]{2}", ""),

    TAKE(PYTHON, "python", WORD_START "python" IS, PYTHON, ""),
    TAKE(PYTHON, "python", ITEM_START "python +", PYTHON, "(\\.[0-9]+)?($| +[[(/,;]|  | packaged)"),
    TAKE(PYTHON, " (", "(^| )", PYTHON, "\\.[0-9]+ \\((main|tags|default)"),
    TAKE(PYTHON, "python3", "[/\\]python", "3\\.?[0-9]{1,2}", "[/\\]+(lib[/\\]+)?" SITE),
    TAKE(PYTHON, ".cp", "\\.(cp|cpython-)", "3[0-9]{1,2}", "-[[:alnum:]_-]+\\.(so|pyd)"),
    MEANS(INTERPRETER, "python_embeded", ".", ".\\python_embeded\\python.exe"),
    MEANS(INTERPRETER, "python_embedded", ".", ".\\python_embedded\\python.exe"),
    MEANS(INTERPRETER, "python_standalone\\", ".", ".\\python_standalone\\python.exe"),
    MEANS(INTERPRETER, "\\system\\python\\", ".", ".\\system\\python\\python.exe"),
    MEANS(INTERPRETER, "\\venv\\", SITE "|python\\.exe", ".\\venv\\Scripts\\python.exe"),
    MEANS(INTERPRETER, "\\.venv\\", SITE "|python\\.exe", ".\\.venv\\Scripts\\python.exe"),

    TAKE(MODULES, "-packages", "File .*" SITE "[/\\]+", "[[:alnum:]_]+", "[/\\.]"),
    TAKE(PACKAGES, "==", "^(\\[pip3?] )?", NAME "==[0-9]+" TAIL, "$"),
    TAKE(PACKAGES, " @ ", "^(\\[pip3?] )?", NAME " @", " [a-z+]+://"),
    TAKE(PACKAGES, ".", "^(\\[conda] )?", NAME " +[0-9]+" TAIL "( +[^ ]+){0,2}", "$"),
    TAKE(PACKAGES, ":", "", "(^" NAME "|" NAME " version)" IS "[0-9]+\\.[0-9]+\\.[0-9]+" TAIL, ""),
};

/* This is looked for in a line that names a GPU. */
static struct line_form capability_form = TAKE(GPU, "",
    "(capability" REMARK ":? |compute=|^[^,:]*, )", "sm_[0-9]+|" TWO_PARTS, "([^0-9]|$)");
// clang-format on

enum {
    FORM_COUNT = sizeof forms / sizeof *forms,
    NVIDIA_SMI = FORM_COUNT
};

struct form_reader {
    struct bug_report *report;
    uint64_t forms_of_gpu[DEVICE_LIST_LIMIT]; /* for each GPU, the set of forms that named it */
    char shown[EXTRACT_SIZE];                 /* the NAME of a "Name: NAME" in the line above */
    bool in_table;                            /* The lines above are a table of packages. */
};

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = 0;
}

static void add_value(struct bug_report *report, enum fact fact, const char *value)
{
    if (!*value || report->values[fact].count == VALUE_LIMIT)
        return;
    if (fact == FACT_PYTHON)
        words_add(&report->values[fact], "3.%s", value + 1 + (value[1] == '.'));
    else
        words_add(&report->values[fact], "%s", value);
}

static void add_gpu(struct form_reader *reader, size_t form, const char *line, char *name)
{
    static const char *const brands[] = {"NVIDIA", "GeForce", "Quadro", "Tesla", "RTX", "GTX"};
    name[strspn(name, PACKAGE_NAME_CHARACTERS " ")] = 0;
    trim_end(name);
    /* A card's maker may stand before the brand. */
    const char *branded = NULL;
    for (size_t i = 0; !branded && i < sizeof brands / sizeof *brands; i++)
        branded = strcasestr(name, brands[i]);
    char capability[EXTRACT_SIZE] = "";
    /* AMD's GPUs report a compute capability too. */
    if (!string_matches_any("*radeon* amd*", name))
        extract(&capability_form.extractor, line, capability);
    struct device gpu = {.index = -1};
    snprintf(gpu.name, sizeof gpu.name, "%.64s", branded ?: name);
    gpu.arch = device_arch_of_text(capability) ?: gpu_arch_of_name(gpu.name);
    if (!gpu.arch && branded)
        add_value(reader->report, FACT_GPU, gpu.name);
    struct device_list *gpus = &reader->report->gpus;
    size_t i = 0;
    while (i < gpus->count && gpus->devices[i].arch != gpu.arch)
        i++;
    if (!gpu.arch || i == DEVICE_LIST_LIMIT)
        return;
    if (i == gpus->count || string_ends(gpus->devices[i].name, "..."))
        gpus->devices[i] = gpu;
    gpus->count += i == gpus->count;
    reader->forms_of_gpu[i] |= 1ULL << form;
}

/* Returns the set of facts that the line states. */
static unsigned read_nvidia_smi(struct form_reader *reader, const char *line)
{
    struct smi_line smi;
    nvidia_smi_read_line(line, &smi);
    add_value(reader->report, FACT_DRIVER, smi.branch);
    add_value(reader->report, FACT_DRIVER_CUDA, smi.cuda);
    if (!*smi.gpu)
        return 0;
    add_gpu(reader, NVIDIA_SMI, line, smi.gpu);
    return FACT_BIT(FACT_GPU);
}

static void read_line(struct form_reader *reader, char *line)
{
    unsigned stated = read_nvidia_smi(reader, line);
    for (char *bar = line; (bar = strchr(bar, '|'));)
        *bar = ' ';
    trim_end(line);
    line += strspn(line, " >#-");
    /* `pip show` gives the name and the version a line each. */
    char joined[2 * EXTRACT_SIZE + 2];
    if (*reader->shown && string_starts(line, "Version: ")) {
        snprintf(joined, sizeof joined, "%s==%s", reader->shown, line + strlen("Version: "));
        line = joined;
    }
    if (*line && !string_copy_field(reader->shown, sizeof reader->shown, line, "Name: "))
        *reader->shown = 0;
    for (size_t i = 0; i < FORM_COUNT; i++) {
        struct line_form *form = &forms[i];
        char value[EXTRACT_SIZE];
        if ((stated & FACT_BIT(form->fact)) || !extract(&form->extractor, line, value))
            continue;
        stated |= FACT_BIT(form->fact);
        if (form->fact == FACT_GPU)
            add_gpu(reader, i, line, value);
        else if (form->fact == FACT_PACKAGES)
            package_lists_add(reader->report, value, reader->in_table || *line == '[');
        else
            add_value(reader->report, form->fact, form->meaning ?: value);
    }
    /* A row whose version is no Python package's, such as conda's 2025b, does not end a table. */
    if (*line && !(stated & FACT_BIT(FACT_PACKAGES)))
        reader->in_table = string_matches_any("package?*version* name?*version*build*", line) ||
                           (reader->in_table && strstr(line, "  "));
}

/* Copies a line as ASCII without colours and Markdown's emphasis, and returns the next one. */
static const char *next_line(const char *at, char ret[EXTRACT_SIZE])
{
    size_t length = 0;
    for (; *at && *at != '\n'; at++) {
        /* `echo $(nvidia-smi -L)` joins the GPUs' lines, so they are parted again. */
        if (length && at[-1] == ')' && string_starts(at, " GPU ") &&
            ascii_is_digit(at[strlen(" GPU ")]))
            break;
        size_t colour = string_starts(at, "\033[") ? 2 + strspn(at + 2, "0123456789;") : 0;
        if (colour && at[colour] == 'm')
            at += colour;
        else if (length < EXTRACT_SIZE - 1 && string_starts(at, "\uFF1A")) /* the Chinese colon */
            ret[length++] = ':';
        else if (length < EXTRACT_SIZE - 1 && !strchr("*`", *at))
            ret[length++] = (char)(*at >= ' ' && *at <= '~' ? *at : ' ');
    }
    ret[length] = 0;
    return at + (*at == '\n');
}

void line_forms_read(struct bug_report *report)
{
    struct form_reader reader = {.report = report};
    char line[EXTRACT_SIZE];
    for (const char *at = report->text; *at;) {
        at = next_line(at, line);
        read_line(&reader, line);
    }
    /* Several GPUs are known to be in one machine only if one program lists them all. */
    uint64_t common = ~0ULL;
    for (size_t i = 0; i < report->gpus.count; i++)
        common &= reader.forms_of_gpu[i];
    report->in_conflict |= common ? 0 : FACT_BIT(FACT_GPU);
}
