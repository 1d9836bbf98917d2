#include "report/rescue_text.h"

#include "report/diagnosis_json.h"
#include "report/image_text.h"
#include "report/report_file.h"

/* Adds a phrase such as "compute_70 PTX retargeted to sm_50". */
static void describe_rescue(struct text *out, const struct rescue_result *result)
{
    text_add(out, target_label(&result->from).text);
    switch (result->plan.method) {
    case RESCUE_UNPACK:
        text_add(out, " unpacked for a driver that cannot read zstd");
        return;
    case RESCUE_PTXAS:
        text_printf(out, " PTX compiled for sm_%u by this machine's ptxas", result->arch);
        return;
    case RESCUE_RETARGET:
        text_printf(out, " PTX retargeted to sm_%u (experimental)", result->arch);
        break;
    default:
        text_printf(out, " PTX handed to the driver for sm_%u", result->arch);
        break;
    }
    if (result->to.isa != result->from.isa)
        text_printf(out, ", with .version %s changed to %s", version_label(result->from.isa).text,
                    version_label(result->to.isa).text);
}

static void describe_loss(struct text *out, const struct loss_reason *reason)
{
    switch (reason->kind) {
    case LOSS_NONE: /* A unit that took the compiler too many passes has no single reason. */
    case LOSS_REJECTED:
        text_printf_safe(out, "the compiler rejects %s%s%s",
                         *reason->instruction ? reason->instruction : "the PTX",
                         *reason->message ? ": " : "", reason->message);
        break;
    case LOSS_PARAMETERS:
        text_add(out, "its parameters exceed the 4096 bytes that GPUs before sm_70 take");
        break;
    case LOSS_WARP_SYNC:
        text_printf_safe(
            out,
            "it uses %s and was compiled for a GPU whose threads are scheduled independently; "
            "KIMG_JIT_ALLOW=%s runs it, at the risk of wrong results or a hang",
            reason->instruction, allowance_name(ALLOW_WARP_SYNC));
        break;
    case LOSS_EMPTY:
        text_printf(out,
                    "its PTX does nothing, and may have been compiled out for another GPU; "
                    "KIMG_JIT_ALLOW=%s launches it, at the risk of silently skipped work",
                    allowance_name(ALLOW_EMPTY));
        break;
    case LOSS_PRINT_ONLY:
        text_add(out, "its PTX only calls printf, as a stub for an unsupported GPU does");
        break;
    }
}

void describe_refusal_or_loss(struct text *out, enum refusal refusal,
                              const struct loss_reason *reason)
{
    static const char *const reasons[REFUSAL_COUNT] = {
        [REFUSAL_NO_PTX] = "the code carries no usable PTX",
        [REFUSAL_SUFFIX] = "PTX with an 'a' or 'f' suffix relies on one kind of GPU in ways that "
                           "cannot be checked",
        [REFUSAL_RELOCATABLE] = "relocatable device code would have to be linked again",
        [REFUSAL_DEVICE_LAUNCH] = "the code launches kernels from the device",
        [REFUSAL_JIT_DISABLED] = "CUDA_DISABLE_PTX_JIT is set, and a rescue compiles PTX",
        [REFUSAL_JIT_FORCED] = "a cubin fits, and only CUDA_FORCE_PTX_JIT keeps it from loading",
        [REFUSAL_ALL_JIT_DISABLED] = "CUDA_DISABLE_JIT is set, and a rescue compiles PTX",
        [REFUSAL_ALL_JIT_FORCED] = "a cubin fits, and only CUDA_FORCE_JIT keeps it from loading",
        [REFUSAL_LINK_INPUT] = "the output of a link would not keep the original ptxVersion, by "
                               "which CUB and Thrust choose launch shapes",
        [REFUSAL_NATIVE_BESIDE] = "other code in this file runs natively, and CUB and Thrust need "
                                  "one architecture per file; KIMG_JIT_ALLOW=replace also replaces "
                                  "what would have worked, at the risk of losing kernels that do",
        [REFUSAL_MIXED_FILE] = "this file's units have no PTX in common, and CUB and Thrust need "
                               "one architecture per file",
        [REFUSAL_MIXED_GPUS] = "another visible GPU would take the rescued code in place of its "
                               "own; choose one kind with CUDA_VISIBLE_DEVICES",
        [REFUSAL_UNNAMED_LAUNCHES] = "this static runtime and driver do not say which kernel they "
                                     "launch, and one would be lost: ",
        [REFUSAL_UNREADABLE] = "the code could not be read",
    };
    text_add(out, reasons[refusal] ?: "");
    if (!reasons[refusal] || refusal == REFUSAL_UNNAMED_LAUNCHES)
        describe_loss(out, reason);
}

void describe_failed_rescue(struct text *out, const struct rescue_result *result,
                            const char *symbol)
{
    const struct loss_reason *reason = &result->reason;
    if (result->plan.refusal == REFUSAL_NOTHING_SAVED)
        reason = &(rescue_result_kernel(result, symbol) ?: result->kernels)->reason;
    text_add(out, result->plan.method ? "the driver also refused the " : "not possible: ");
    if (result->plan.method)
        describe_rescue(out, result);
    else
        describe_refusal_or_loss(out, result->plan.refusal, reason);
}

void describe_stopped_launch(struct text *out, const char *call, const struct loss_reason *reason)
{
    text_printf(out, "%s was stopped before it reached the GPU: this kernel was not saved\n", call);
    describe_loss(out, reason);
}

void rescue_announcement_text(struct text *out, const struct rescue_result *result,
                              const char *file, bool in_memory)
{
    text_printf_safe(
        out, "%s%s: ", in_memory ? "kimgshim: rescued an image loaded by " : "kimgshim: rescued ",
        file ? file : "the program");
    describe_rescue(out, result);
    text_add(out, "\n");
}

static void put_target(struct text *out, const char *key, const struct image *image)
{
    json_open(out, key, '{');
    json_put_string(out, "target", target_label(image).text);
    json_put_version(out, "isa", image->isa);
    json_close(out, '}');
}

void rescue_announcement_line(struct text *out, const struct rescue_result *result,
                              const char *file, bool in_memory)
{
    AUTO(text) value = {0};
    report_line_begin(out, "rescue");
    json_put_string(out, "file", file);
    json_put_bool(out, "in_memory", in_memory);
    json_put_string(out, "cause", cause_name(result->plan.cause));
    json_put_string(out, "method", rescue_method_name(result->plan.method));
    json_put_bool(out, "experimental", result->plan.method == RESCUE_RETARGET);
    describe_rescue(&value, result);
    json_put_text(out, "summary", &value);
    put_target(out, "from", &result->from);
    put_target(out, "to", &result->to);
    json_put_number(out, "saved", (long long)result->saved_count);
    json_open(out, "lost", '[');
    for (size_t i = 0; i < result->kernel_count; i++) {
        const struct kernel_result *kernel = &result->kernels[i];
        if (!kernel->reason.kind)
            continue;
        json_open(out, NULL, '{');
        json_put_string(out, "symbol", kernel->symbol);
        describe_loss(&value, &kernel->reason);
        json_put_text(out, "reason", &value);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_end_document(out);
}
