#include "cli/check/check_output.h"

#include "base/array.h"
#include "base/json.h"
#include "report/image_text.h"
#include "report/rescue_text.h"

#define LOSSES_SHOWN 5

/* The share is rounded down, so that 100% means all. */
static void add_share(struct text *out, size_t part, size_t whole)
{
    size_t thousandths = 1000 * part / whole;
    text_printf(out, "%zu of %zu kernels (%zu.%zu%%)", part, whole, thousandths / 10,
                thousandths % 10);
}

static void add_forecast(struct text *out, const struct check_row *row)
{
    const struct forecast *forecast = row->forecast;
    text_add(out, "\nKIMG_POLICY=jit for ");
    text_printf_safe(out, "%s on ", row->file->path);
    describe_device(out, row->device);
    text_add(out, forecast->checked ? "\n  would save " : "\n  would save at most ");
    add_share(out, forecast->saved, forecast->kernels);
    if (forecast->saved_if_allowed > forecast->saved) {
        text_add(out, "; with KIMG_JIT_ALLOW=warp-sync,empty ");
        add_share(out, forecast->saved_if_allowed, forecast->kernels);
    }
    text_add(out, "\n");
    for (size_t i = 0; i < forecast->loss_count && i < LOSSES_SHOWN; i++) {
        const struct loss_count *loss = &forecast->losses[i];
        text_printf(out, "  %6zu  ", loss->kernels);
        describe_refusal_or_loss(out, loss->refusal, &loss->reason);
        text_add(out, "\n");
    }
    if (!forecast->checked) {
        text_printf(out,
                    "  not checked: whether the PTX compiles, since no ptxas for sm_%u was found "
                    "(name one in KIMG_JIT_PTXAS)\n",
                    row->device->arch);
    } else if (forecast->ptxas_version && forecast->saved_if_allowed) {
        text_printf(
            out, "  ptxas %s accepts their text; that does not show that they compute correctly\n",
            version_label(forecast->ptxas_version).text);
    }
}

void forecasts_text(struct text *out, const struct check *check)
{
    EACH_ITEM(const struct check_row, row, check->rows, check->row_count) {
        if (row->forecast)
            add_forecast(out, row);
    }
}

void json_put_forecast(struct text *out, const struct forecast *forecast)
{
    AUTO(text) reason = {0};
    json_open(out, "rescue", '{');
    json_put_number(out, "kernels", (long long)forecast->kernels);
    json_put_number(out, "saved", (long long)forecast->saved);
    json_put_number(out, "saved_if_allowed", (long long)forecast->saved_if_allowed);
    json_put_bool(out, "checked", forecast->checked);
    json_open(out, "obstacles", '[');
    EACH_ITEM(const struct loss_count, loss, forecast->losses, forecast->loss_count) {
        json_open(out, NULL, '{');
        json_put_number(out, "kernels", (long long)loss->kernels);
        describe_refusal_or_loss(&reason, loss->refusal, &loss->reason);
        json_put_text(out, "reason", &reason);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}
