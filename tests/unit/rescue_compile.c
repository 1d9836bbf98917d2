/* Which kernels a rescue saves, as docs/rescue.md defines it. A mock plays the compiler. */
#include "policy/rescue/compile.h"
#include "policy/rescue/ptx_outline.h"
#include "probe/code/fatbin.h"
#include "tests/unit/tables.h"

#include <stdlib.h>

#define PTX(target) ".version 8.8\n.target " target "\n"
#define KERNEL_WITH(name, parameters, body) ".entry " name "(" parameters ")\n{\n" body "\n}\n"
#define KERNEL(name, body) KERNEL_WITH(name, "", body)
#define FUNCTION(name, body) ".func " name "()\n{\n" body "\n}\n"
#define STORE "st.global.u32 [%rd1], %r1;\n"
#define SHUFFLE "shfl.sync.down.b32 %r1, %r2, 1, 31, -1;\n"
#define GOOD KERNEL("good", STORE)
#define PRINTF ".extern .func vprintf();\n"
#define OPTIONS "-O3"

enum ptxas {
    PTXAS_ABSENT,
    PTXAS_WORKS,
    PTXAS_FAILS,
};

/*
 * `expected` reads "METHOD TARGET ISA" or "refused REASON". After that comes each kernel, with the
 * reason and the instruction in brackets if it is lost.
 */
static const struct row {
    const char *name, *ptx;
    struct device device;
    unsigned allowances;
    unsigned entry_arch; /* The fat binary's entry names this plain target, and not the text's. */
    enum ptxas ptxas;
    bool no_compiler;
    const char *opening, *closing; /* The compiler says these first and last, whatever the text. */
    const char *expected;
} rows[] = {
    // clang-format off
    /* The header is edited as far as the GPU and the driver need. */
    {"retargeted", PTX("sm_80") KERNEL("z", STORE) GOOD, {.arch = 75},
     .expected = "retarget compute_75 8.8: good z"},
    {"lower version", PTX("sm_80") GOOD, {.arch = 86, .driver = VERSION(12, 2)},
     .expected = "version compute_80 8.2: good"},
    {"the GPU's own suffix stays", PTX("sm_90a") GOOD, {.arch = 90, .driver = VERSION(12, 2)},
     .expected = "version compute_90a 8.2: good"},
    {"the text's target is below the entry's", PTX("sm_70") GOOD, {.arch = 75}, .entry_arch = 80,
     .expected = "retarget compute_70 8.8: good"},
    {"nothing to do", PTX("sm_80") GOOD, {.arch = 86}, .expected = "none"},
    {"no kernels", PTX("sm_80") FUNCTION("f", STORE), {.arch = 75},
     .expected = "retarget compute_75 8.8"},
    {"a declaration is no kernel", PTX("sm_80") ".entry k();\n" GOOD, {.arch = 75},
     .expected = "retarget compute_75 8.8: good"},

    /* A kernel is lost if the compiler rejects it or anything that it calls. */
    {"rejected kernel", PTX("sm_80") KERNEL("k", STORE "bad.op;") GOOD, {.arch = 75},
     .expected = "retarget compute_75 8.8: good k(rejected bad.op)"},
    {"the first rejection is named", PTX("sm_80") GOOD KERNEL("k", "bad.one;\nbad.two;"),
     {.arch = 75}, .expected = "retarget compute_75 8.8: good k(rejected bad.one)"},
    {"kernel on one line", PTX("sm_80") GOOD ".entry k() { bad.op; }\n" KERNEL("z", STORE),
     {.arch = 75}, .expected = "retarget compute_75 8.8: good k(rejected bad.op) z"},
    {"rejection on the last line", PTX("sm_80") GOOD ".entry k() { bad.op; }", {.arch = 75},
     .expected = "retarget compute_75 8.8: good k(rejected bad.op)"},
    {"callers of a rejected function",
     PTX("sm_80") FUNCTION("f", "bad.op;") FUNCTION("g", "call f;") KERNEL("near", STORE "call f;")
     KERNEL("far", STORE "call g;") GOOD, {.arch = 75},
     .expected = "retarget compute_75 8.8: far(rejected bad.op) good near(rejected bad.op)"},
    {"unused rejected function", PTX("sm_80") FUNCTION("f", "bad.op;") GOOD, {.arch = 75},
     .expected = "retarget compute_75 8.8: good"},
    {"a syntax error hides the next error",
     PTX("sm_80") KERNEL("j", "syntax.op;") KERNEL("k", "bad.op;") GOOD, {.arch = 75},
     .expected = "retarget compute_75 8.8: good j(rejected syntax.op) k(rejected bad.op)"},
    {"rejected parameter", PTX("sm_80") KERNEL_WITH("k", ".param .bad.type p", STORE) GOOD,
     {.arch = 75}, .expected = "retarget compute_75 8.8: good k(rejected .entry)"},
    {"warnings lose nothing", PTX("sm_80") GOOD, {.arch = 75},
     .opening = "ptxas in, line 5; warning : Unused\n\nptxas warning : Slow\n",
     .expected = "retarget compute_75 8.8: good"},
    {"a closing remark loses nothing", PTX("sm_80") GOOD, {.arch = 75},
     .closing = "error   : Compilation failed", .expected = "retarget compute_75 8.8: good"},
    {"no compiler to ask", PTX("sm_80") KERNEL("k", STORE "bad.op;"), {.arch = 75},
     .no_compiler = true, .expected = "retarget compute_75 8.8: k"},

    /* GPUs before sm_70 run a warp in lockstep, and take 4,096 bytes of parameters. */
    {"shuffle below sm_70", PTX("sm_70") KERNEL("k", SHUFFLE STORE) GOOD, {.arch = 61},
     .expected = "retarget compute_61 8.8: good k(warp-sync shfl.sync.down.b32)"},
    {"compare-and-swap in a callee",
     PTX("sm_70") FUNCTION("f", "atom.cas.b32 %r1, [%rd1], 0, 1;") KERNEL("k", "call f;") GOOD,
     {.arch = 61}, ALLOW_EMPTY | ALLOW_REPLACE,
     .expected = "retarget compute_61 8.8: good k(warp-sync atom.cas.b32)"},
    {"shuffle allowed", PTX("sm_70") KERNEL("k", SHUFFLE STORE), {.arch = 61}, ALLOW_WARP_SYNC,
     .expected = "retarget compute_61 8.8: k"},
    {"shuffle stays at sm_70", PTX("sm_80") KERNEL("k", SHUFFLE STORE), {.arch = 70},
     .expected = "retarget compute_70 8.8: k"},
    {"shuffle written for lockstep", PTX("sm_60") KERNEL("k", SHUFFLE STORE), {.arch = 50},
     .expected = "retarget compute_50 8.8: k"},
    {"a rejection outranks a risk", PTX("sm_70") KERNEL("k", SHUFFLE STORE "bad.op;") GOOD,
     {.arch = 61}, .expected = "retarget compute_61 8.8: good k(rejected bad.op)"},
    {"4,096 bytes of parameters", PTX("sm_70") KERNEL_WITH("k", ".param .b8 p[4096]", STORE),
     {.arch = 61}, .expected = "retarget compute_61 8.8: k"},
    {"4,097 bytes of parameters", PTX("sm_70") KERNEL_WITH("k", ".param .b8 p[4097]", STORE) GOOD,
     {.arch = 61}, .expected = "retarget compute_61 8.8: good k(parameters)"},
    {"long parameters at sm_70", PTX("sm_80") KERNEL_WITH("k", ".param .b8 p[4097]", STORE),
     {.arch = 70}, .expected = "retarget compute_70 8.8: k"},
    {"long parameters of a function",
     PTX("sm_70") ".func f(.param .b8 p[4097]) { ret; }\n" KERNEL("k", STORE "call f;"),
     {.arch = 61}, .expected = "retarget compute_61 8.8: k"},

    /* A kernel that does no work may have been compiled out for another GPU. */
    {"empty kernel", PTX("sm_80") KERNEL("k", "ret;") GOOD, {.arch = 75}, ALLOW_WARP_SYNC,
     .expected = "retarget compute_75 8.8: good k(empty)"},
    {"empty kernel allowed", PTX("sm_80") KERNEL("k", "ret;"), {.arch = 75}, ALLOW_EMPTY,
     .expected = "retarget compute_75 8.8: k"},
    {"a unit of empty kernels still loads", PTX("sm_80") KERNEL("k", "ret;"), {.arch = 75},
     .expected = "retarget compute_75 8.8: k(empty)"},
    {"empty kernel for an older GPU", PTX("sm_80") KERNEL("k", "ret;"),
     {.arch = 86, .driver = VERSION(12, 2)}, .expected = "version compute_80 8.2: k(empty)"},
    {"the work is in a callee", PTX("sm_80") FUNCTION("f", STORE) KERNEL("k", "call f;"),
     {.arch = 75}, .expected = "retarget compute_75 8.8: k"},
    {"only printf", PTX("sm_80") PRINTF KERNEL("k", "call vprintf;") GOOD, {.arch = 75},
     ALLOW_EMPTY, .expected = "retarget compute_75 8.8: good k(print-only)"},
    {"printf and work", PTX("sm_80") PRINTF KERNEL("k", STORE "call vprintf;"), {.arch = 75},
     .expected = "retarget compute_75 8.8: k"},
    {"idle kernels for this very GPU",
     PTX("sm_80") PRINTF KERNEL("j", "ret;") KERNEL("k", "call vprintf;"),
     {.arch = 80, .driver = VERSION(12, 2)}, .expected = "version compute_80 8.2: j k"},

    /* A ptxas on the machine takes over if a lower version would lose kernels. */
    {"no ptxas", PTX("sm_80") KERNEL("k", STORE "new.op;") GOOD,
     {.arch = 86, .driver = VERSION(12, 2)},
     .expected = "version compute_80 8.2: good k(rejected new.op)"},
    {"ptxas saves the kernel", PTX("sm_80") KERNEL("k", STORE "new.op;") GOOD,
     {.arch = 86, .driver = VERSION(12, 2)}, .ptxas = PTXAS_WORKS,
     .expected = "ptxas sm_86: good k"},
    {"ptxas keeps the suffix", PTX("sm_90a") KERNEL("k", STORE "new.op;"),
     {.arch = 90, .driver = VERSION(12, 2)}, .ptxas = PTXAS_WORKS, .expected = "ptxas sm_90a: k"},
    {"ptxas saves a refused unit", PTX("sm_80") ".global .new.type x;\n" GOOD,
     {.arch = 86, .driver = VERSION(12, 2)}, .ptxas = PTXAS_WORKS, .expected = "ptxas sm_86: good"},
    {"ptxas saves no empty kernel", PTX("sm_80") KERNEL("j", "ret;") KERNEL("k", STORE "new.op;"),
     {.arch = 86, .driver = VERSION(12, 2)}, .ptxas = PTXAS_WORKS,
     .expected = "ptxas sm_86: j(empty) k"},
    {"ptxas fails", PTX("sm_80") KERNEL("k", STORE "new.op;") GOOD,
     {.arch = 86, .driver = VERSION(12, 2)}, .ptxas = PTXAS_FAILS,
     .expected = "version compute_80 8.2: good k(rejected new.op)"},
    {"ptxas is not needed", PTX("sm_80") GOOD, {.arch = 86, .driver = VERSION(12, 2)},
     .ptxas = PTXAS_WORKS, .expected = "version compute_80 8.2: good"},
    {"no cubin if JIT is forced", PTX("sm_80") KERNEL("k", STORE "new.op;") GOOD,
     {.arch = 86, .driver = VERSION(12, 2), .jit_forced = true}, .ptxas = PTXAS_WORKS,
     .expected = "version compute_80 8.2: good k(rejected new.op)"},
    {"ptxas does not retarget", PTX("sm_80") KERNEL("k", STORE "new.op;") GOOD,
     {.arch = 75, .driver = VERSION(12, 2)}, .ptxas = PTXAS_WORKS,
     .expected = "retarget compute_75 8.2: good k(rejected new.op)"},

    /* These units are refused. */
    {"the plan's refusal stands", PTX("sm_80") GOOD, {.arch = 75, .jit_disabled = true},
     .expected = "refused jit-disabled"},
    {"a suffix only in the text", PTX("sm_90a") GOOD, {.arch = 80}, .entry_arch = 90,
     .expected = "refused suffix"},
    {"launch from the device",
     PTX("sm_80") ".extern .func cudaLaunchDeviceV2();\n" KERNEL("k", "call cudaLaunchDeviceV2;"),
     {.arch = 75}, .expected = "refused device-launch"},
    {"external function", PTX("sm_80") ".extern .func f();\n" KERNEL("k", "call f;"), {.arch = 75},
     .expected = "refused relocatable"},
    {"text cut off", PTX("sm_80") ".entry k() {", {.arch = 75}, .expected = "refused unreadable"},
    {"every kernel is lost", PTX("sm_80") KERNEL("k", "bad.op;"), {.arch = 75},
     .expected = "refused nothing-saved: k(rejected bad.op)"},
    {"error outside all functions", PTX("sm_80") ".global .bad.type x;\n" GOOD, {.arch = 75},
     .expected = "refused compiler: Not supported"},
    {"error in a function's parameters", PTX("sm_80") FUNCTION("(.param .bad.type r) f", "") GOOD,
     {.arch = 75}, .expected = "refused compiler: Not supported"},
    {"error without a line", PTX("sm_80") GOOD, {.arch = 75},
     .opening = "ptxas fatal : No memory\n",
     .expected = "refused compiler: ptxas fatal : No memory"},
    // clang-format on
};

/*
 * The mock compiler answers in ptxas's format. It rejects each line with "bad.", or with "new."
 * below ISA 8.8, and gives up at one with "syntax.". Like ptxas, it also rejects the faulty kernel
 * that the rescue appends to learn whether the compiler reached the end.
 */
static char *mock_check(void *context, struct cursor ptx, struct arch target)
{
    const struct row *row = context;
    struct ptx_header header;
    ASSERT_ROW(row, ptx_read_header(ptx, &header) && header.target.number == target.number);
    if (row->no_compiler)
        return NULL;
    struct text log = {0};
    text_add(&log, row->opening ? row->opening : "");
    char *lines = strndup((const char *)ptx.bytes, ptx.size), *rest = lines;
    const char *line;
    for (size_t number = 1; (line = strsep(&rest, "\n")); number++) {
        if (strstr(line, "syntax.")) {
            text_printf(&log, "ptxas in, line %zu; fatal   : Not supported\n", number);
            break;
        }
        if (strstr(line, "bad.") || strstr(line, "add.u32 %r, %r;") ||
            (strstr(line, "new.") && header.isa < VERSION(8, 8)))
            text_printf(&log, "ptxas in, line %zu; error   : Not supported\n", number);
    }
    if (log.length)
        text_add(&log, "ptxas fatal   : Ptx assembly aborted due to errors\n");
    text_add(&log, row->closing ? row->closing : "");
    char *messages = strdup(text_string(&log));
    text_deinit(&log);
    free(lines);
    return messages;
}

/* The mock's "cubin" is the text that it was given, so that the test can read it. */
static bool mock_assemble(void *context, struct cursor ptx, struct arch target,
                          struct cursor options, struct blob *cubin_ret)
{
    const struct row *row = context;
    ASSERT_ROW(row, target.number == row->device.arch);
    ASSERT_ROW(row, cursor_accept(&options, OPTIONS));
    if (row->ptxas == PTXAS_FAILS)
        return false;
    char *copy = strndup((const char *)ptx.bytes, ptx.size);
    *cubin_ret = (struct blob){cursor_over(copy, ptx.size), copy};
    return true;
}

/* Plans and compiles the row's text. The caller frees the result and then the unit. */
static struct unit rescue(const struct row *row, struct rescue_result *ret)
{
    struct cursor text = cursor_of_string(row->ptx);
    struct ptx_header header;
    ASSERT_ROW(row, ptx_read_header(text, &header));
    struct image image = {.kind = IMAGE_PTX, .arch = header.target, .isa = header.isa};
    if (row->entry_arch)
        image.arch = (struct arch){.number = row->entry_arch};
    struct text writer = {0};
    fatbin_add(&writer, &image, text, cursor_of_string(OPTIONS));
    struct source source = source_of_memory(writer.bytes, writer.length);
    struct unit unit;
    ASSERT_ROW(row, unit_init(&source, &unit) == READ_OK && unit_copy_bytes(&unit));
    free(writer.bytes);
    struct compiler compiler = {mock_check, row->ptxas ? mock_assemble : NULL, (void *)row};
    rescue_compile(&unit, &row->device, rescue_plan(&unit, &row->device), row->allowances,
                   &compiler, ret);
    return unit;
}

static struct text summarise(const struct rescue_result *result)
{
    static const char *const losses[] = {
        [LOSS_REJECTED] = "rejected",     [LOSS_PARAMETERS] = "parameters",
        [LOSS_WARP_SYNC] = "warp-sync",   [LOSS_EMPTY] = "empty",
        [LOSS_PRINT_ONLY] = "print-only",
    };
    struct text text = {0};
    add_plan_outcome(&text, &result->plan);
    if (result->plan.method) {
        text_add(&text, " ");
        add_image_name(&text, &result->to, result->to.isa);
    }
    if (result->plan.refusal == REFUSAL_COMPILER) {
        text_printf(&text, ": %s", result->reason.message);
        return text;
    }
    for (size_t i = 0; i < result->kernel_count; i++) {
        const struct loss_reason *reason = &result->kernels[i].reason;
        text_printf(&text, "%s %s", i ? "" : ":", result->kernels[i].symbol);
        if (reason->kind)
            text_printf(&text, "(%s%s%s)", losses[reason->kind], *reason->instruction ? " " : "",
                        reason->instruction);
    }
    return text;
}

/* The code must compile, have the promised header, and trap in exactly the lost kernels. */
static void check_code(const struct row *row, const struct rescue_result *result)
{
    struct ptx_outline code;
    ASSERT_ROW(row, ptx_outline_init(result->code.data, &code) == READ_OK);
    if (result->plan.method == RESCUE_PTXAS) {
        ASSERT_ROW(row, code.header.isa == VERSION(8, 8));
    } else {
        ASSERT_ROW(row, code.header.isa == result->to.isa);
        ASSERT_ROW(row, code.header.target.number == result->to.arch.number);
    }
    ASSERT_ROW(row, code.header.target.suffix == result->to.arch.suffix);
    char *messages = mock_check(&(struct row){.name = row->name}, code.text, code.header.target);
    ASSERT_ROW(row, row->no_compiler || !*messages);
    free(messages);

    size_t saved = 0;
    const struct ptx_function *function;
    DL_FOREACH(code.definitions, function) {
        if (!function->is_kernel)
            continue;
        char *symbol = strndup(function->name.text, function->name.length);
        const struct kernel_result *kernel = rescue_result_kernel(result, symbol);
        free(symbol);
        ASSERT_ROW(row, kernel != NULL);
        const struct loss_reason *reason = &kernel->reason;
        struct cursor body =
            cursor_slice(code.text, function->body_start, function->end - function->body_start);
        ASSERT_ROW(row, cursor_find(&body, "trap;") == (reason->kind != LOSS_NONE));
        if (reason->kind == LOSS_REJECTED)
            ASSERT_ROW(row, strcmp(reason->message, "Not supported") == 0);
        if (reason->kind == LOSS_PARAMETERS)
            ASSERT_ROW(row, function->parameter_bytes == 0);
        saved += reason->kind == LOSS_NONE;
    }
    ASSERT_ROW(row, result->saved_count == saved);
    ptx_outline_deinit(&code);
}

START_TEST(test_each_kernel_is_saved_or_lost_for_its_reason)
{
    const struct row *row = &rows[_i];
    struct rescue_result result;
    struct unit unit = rescue(row, &result);
    struct text summary = summarise(&result);
    ASSERT_ROW_TEXT(row, &summary, row->expected);
    if (result.plan.method) {
        ASSERT_ROW(row, result.checked == !row->no_compiler);
        check_code(row, &result);
    }
    ASSERT_ROW(row, !rescue_result_kernel(&result, "absent"));
    ASSERT_ROW(row, !rescue_result_kernel(&result, NULL));
    rescue_result_deinit(&result);
    unit_deinit(&unit);
}
END_TEST

/* Each syntax error costs a run of the compiler, and the runs are limited. */
static const struct syntax_row {
    const char *name;
    int errors;
    enum refusal refusal;
} syntax_errors[] = {
    {"a dozen syntax errors", 12, REFUSAL_NONE},
    {"a hundred syntax errors", 100, REFUSAL_COMPILER},
};

START_TEST(test_the_compiler_is_not_asked_without_end)
{
    const struct syntax_row *row = &syntax_errors[_i];
    struct text ptx = {0};
    text_add(&ptx, PTX("sm_80") GOOD);
    for (int i = 0; i < row->errors; i++)
        text_printf(&ptx, KERNEL("k%d", "syntax.op;"), i);
    struct rescue_result result;
    struct unit unit = rescue(&(struct row){row->name, ptx.bytes, .device.arch = 75}, &result);
    ASSERT_ROW(row, result.plan.refusal == row->refusal);
    ASSERT_ROW(row, row->refusal || result.saved_count == 1);
    rescue_result_deinit(&result);
    unit_deinit(&unit);
    text_deinit(&ptx);
}
END_TEST

START_TEST(test_unpacking_gives_the_cubin_and_asks_no_compiler)
{
    struct device device = {.arch = 80, .driver = VERSION(12, 3)};
    struct unit unit = recipe_unit("zstd");
    struct rescue_result result;
    rescue_compile(&unit, &device, rescue_plan(&unit, &device), 0, &(struct compiler){0}, &result);
    ck_assert_int_eq(result.plan.method, RESCUE_UNPACK);
    struct source code = source_of_memory(result.code.data.bytes, result.code.data.size);
    struct unit cubin;
    ck_assert_int_eq(unit_init(&code, &cubin), READ_OK);
    ck_assert_int_eq(cubin.form, UNIT_CUBIN);
    ck_assert_uint_eq(cubin.images->arch.number, 80);
    unit_deinit(&cubin);
    rescue_result_deinit(&result);
    unit_deinit(&unit);
}
END_TEST

START_TEST(test_a_cubin_that_does_not_unpack_is_refused)
{
    struct device device = {.arch = 80, .driver = VERSION(12, 3)};
    struct unit unit = recipe_unit("broken:zstd");
    struct rescue_result result;
    rescue_compile(&unit, &device, rescue_plan(&unit, &device), 0, &(struct compiler){0}, &result);
    ck_assert_int_eq(result.plan.method, RESCUE_NONE);
    ck_assert_int_eq(result.plan.refusal, REFUSAL_UNREADABLE);
    rescue_result_deinit(&result);
    unit_deinit(&unit);
}
END_TEST

UNIT_SUITE(rescue_compile)
{
    ADD_TABLE(tcase, test_each_kernel_is_saved_or_lost_for_its_reason, rows);
    ADD_TABLE(tcase, test_the_compiler_is_not_asked_without_end, syntax_errors);
    tcase_add_test(tcase, test_unpacking_gives_the_cubin_and_asks_no_compiler);
    tcase_add_test(tcase, test_a_cubin_that_does_not_unpack_is_refused);
}
