#include "cli/explain/explain_text.h"

#include "base/string.h"
#include "policy/diagnosis/remedy.h"
#include "policy/tables/releases.h"
#include "report/image_text.h"
#include "report/installation_text.h"

#include <sys/param.h>

/*
 * The values are lines of one text, as "{name} value", so words can be added to the last one. A
 * value that is named if_SOMETHING only selects rows.
 */
#define SET(name, format, ...) text_printf(values, "\n{" name "} " format, ##__VA_ARGS__)
#define SET_IF(condition, ...) ((condition) ? SET(__VA_ARGS__) : (void)0)
#define SET_VERSION(name, version) SET_IF(version, name, "%s", version_label(version).text)

/* Every toolkit in the table can target sm_30, and none an earlier architecture. */
#define OLDEST_LISTED_ARCH 30
/* A toolkit that refuses an architecture which came before this release is taken to be later. */
#define OLDEST_TOOLKIT_IN_USE VERSION(10, 0)

static const char *const advice[TOPIC_COUNT] = {
#define TOPIC(name, text) [TOPIC_##name] = (text),
#include "cli/explain/rules/advice.def"
};

static const struct {
    const char *name, *which_copy, *without;
} speakers[] = {
#define SPEAKER(id, ...) [SPEAKER_##id] = {.name = __VA_ARGS__},
#include "cli/explain/rules/advice.def"
};

/* A suffix exists from one architecture on, and came later than that architecture itself. */
static const struct {
    unsigned first_arch, first_cuda;
} suffixes[] = {['a'] = {90, VERSION(12, 0)}, ['f'] = {100, VERSION(12, 9)}};

static bool has_wrong_suffix(struct arch arch)
{
    return arch_facts_of(arch.number) && arch.number < suffixes[(int)arch.suffix].first_arch;
}

static void set_speaker(struct text *values, enum speaker speaker)
{
    SET("speaker", "%s", speakers[speaker].name);
    SET("from", "%s", speaker == SPEAKER_JIT ? "for" : "from");
    SET_IF(speakers[speaker].which_copy, "which_copy", "%s", speakers[speaker].which_copy);
    SET_IF(speakers[speaker].without, "without", "%s", speakers[speaker].without);
    bool is_known = speaker != SPEAKER_UNKNOWN;
    SET_IF(speaker != SPEAKER_PTXAS, "if_driver", "%s",
           is_known ? "" : "if the driver said this, ");
    SET_IF(speaker != SPEAKER_JIT, "if_ptxas", "%s", is_known ? "" : "if ptxas did, ");
}

/* Says how an architecture stands to the releases of CUDA. */
static void set_toolkits(struct text *values, struct arch arch, unsigned isa)
{
    const struct arch_facts *facts = arch_facts_of(arch.number);
    if (!facts) {
        SET_IF(arch.number && arch.number < OLDEST_LISTED_ARCH, "if_ancient", "");
        SET_IF(arch.number >= OLDEST_LISTED_ARCH, "if_unlisted", "");
        return;
    }
    unsigned first = facts->first_cuda, last = facts->last_cuda;
    if (!has_wrong_suffix(arch)) {
        first = MAX(first, suffixes[(int)arch.suffix].first_cuda);
        SET_IF(!last, "if_added", "");
        SET_IF(last && first < OLDEST_TOOLKIT_IN_USE, "if_dropped", "");
        SET_IF(last && first >= OLDEST_TOOLKIT_IN_USE, "if_window", "");
    }
    describe_cuda_range(values, "\n{toolkits}", first, last);
    SET_VERSION("first_cuda", first);
    SET_VERSION("last_cuda", last);
    const struct release *release = release_of_cuda(first);
    SET_VERSION("first_isa", release && release->isa > isa ? release->isa : 0);
    SET_IF(!arch.suffix && arch.number >= suffixes['a'].first_arch, "with_suffix", "sm_%ua",
           arch.number);
}

static void set_target(struct text *values, const struct image *target)
{
    struct arch arch = target->arch;
    SET("arch", "%s", target_label(target).text);
    SET_IF(!arch.number, "if_no_arch", "");
    SET_IF(arch_is_tegra(arch.number), "if_jetson", "");
    SET_IF(arch.number && !arch_is_tegra(arch.number), "if_discrete", "");
    SET_IF(arch.suffix, "suffix_scope", "%s",
           arch.suffix == 'a' ? "architecture" : "family of GPUs");
}

static void set_versions(struct text *values, const struct stated *stated)
{
    unsigned isa_cuda = 0, reader_first = 0, reader_last = 0;
    EACH_ITEM(const struct release, release, releases, release_count) {
        if (release->isa == stated->isa)
            isa_cuda = isa_cuda ?: release->cuda;
        if (release->isa == stated->reader_isa) {
            reader_first = reader_first ?: release->cuda;
            reader_last = release->cuda;
        }
    }
    SET_VERSION("oldest", releases->cuda);
    SET_VERSION("newest", release_newest()->cuda);
    SET_VERSION("cuda", stated->cuda);
    SET_VERSION("isa", stated->isa);
    SET_VERSION("isa_cuda", isa_cuda);
    SET_IF(!isa_cuda, "if_isa_unlisted", "");
    SET_VERSION("reader_isa", stated->reader_isa);
    SET_VERSION("reader_last", reader_last);
    describe_cuda_range(values, "\n{reader_cuda}", reader_first, reader_last);
    SET("driver", "");
    describe_driver_for(values, isa_cuda ?: stated->cuda);
}

static void set_build(struct text *values, const struct message_match *match)
{
    const struct stated *stated = &match->stated;
    SET_IF(stated->gpu.arch.number, "gpu", "%s", target_label(&stated->gpu).text);
    SET_IF(match->fitting.arch.number, "fitting", "%s", target_label(&match->fitting).text);
    SET_IF(match->causes == CAUSE_BIT(CAUSE_DEVICE_TOO_OLD), "if_too_old", "");
    SET_IF(match->causes == CAUSE_BIT(CAUSE_DEVICE_TOO_NEW), "if_too_new", "");
    for (size_t i = 0; i < stated->built_count; i++)
        text_printf(values, "%s %s", i ? "" : "\n{built}", target_label(&stated->built[i]).text);
    if (!stated->built_count && stated->highest.arch.number)
        SET("built", "%s to %s", target_label(&stated->lowest).text,
            target_label(&stated->highest).text);
    else if (!stated->built_count && stated->lowest.arch.number)
        SET("built", "%s and later", target_label(&stated->lowest).text);
}

void describe_torch_wheel(struct text *out, const struct wheel *wheel)
{
    text_printf(out, "\"torch==%s.*\" --index-url https://download.pytorch.org/whl/cu%u%u",
                version_label(wheel->release).text, VERSION_MAJOR(wheel->cuda),
                VERSION_MINOR(wheel->cuda));
}

/* The messages do not tell the installed release, so this looks for the newest that would do. */
static void set_wheel(struct text *values, unsigned arch)
{
    struct package torch = {.manager = MANAGER_PIP, .name = "torch"};
    snprintf(torch.version, sizeof torch.version, "%s", version_label(WHEELS_LAST_RELEASE).text);
    struct wheel wheel;
    if (!wheel_choose(&torch, &(struct device){.arch = arch}, 1, 0, &wheel))
        return;
    unsigned major = VERSION(VERSION_MAJOR(wheel.cuda), 0), first = release_first_driver_for(arch);
    SET("wheel", "");
    describe_torch_wheel(values, &wheel);
    SET("wheel_driver", "");
    describe_driver_for_gpu(values, MAX(first, major), arch);
}

/* Adds the text up to the end of the row or bracket. Returns false if a value in it is unknown. */
static bool fill(struct text *out, const char **at, const struct text *values)
{
    bool is_whole = true;
    for (char c; (c = *(*at)++) != '\n' && c != ']';) {
        if (c == '[') {
            AUTO(text) part = {0};
            if (fill(&part, at, values))
                text_add(out, text_string(&part));
        } else if (c == '{') {
            size_t length = strcspn(*at, "}") + 1;
            const char *name = memmem(text_string(values), values->length, *at - 1, 1 + length);
            const char *value = name ? name + length + strlen("{ ") : "";
            text_add_bytes(out, value, strcspn(value, "\n"));
            is_whole &= name != NULL;
            *at += length;
        } else {
            text_add_bytes(out, &c, 1);
        }
    }
    return is_whole;
}

void describe_advice(struct text *out, const struct message_match *match)
{
    AUTO(text) values = {0};
    set_speaker(&values, match->message->speaker);
    struct arch arch = match->stated.target.arch;
    set_target(&values, &match->stated.target);
    set_toolkits(&values, arch, match->stated.isa);
    set_versions(&values, &match->stated);
    set_build(&values, match);
    if (match->message->speaker == SPEAKER_TORCH && arch.number && !match->stated.cuda)
        set_wheel(&values, arch.number);
    out->failed |= values.failed;
    const char *at = advice[match->topic];
    if (match->topic == TOPIC_TARGET_REFUSED && (!arch.number || has_wrong_suffix(arch)))
        at = advice[arch.number ? TOPIC_TARGET_WITHOUT_SUFFIX : TOPIC_TARGET_MISSPELT];
    fill(out, &at, &values);
    text_add(out, "\n");
    for (bool has_remedy = false; *at;) {
        char label[16];
        string_copy(label, sizeof label, at, strcspn(at, "|"));
        at += strlen(label) + 1;
        AUTO(text) row = {0};
        if (!fill(&row, &at, &values))
            continue;
        add_row(out, has_remedy && strcmp(label, "fix") == 0 ? "or" : label, text_string(&row));
        has_remedy |= string_matches_any("fix try", label);
    }
}
