#include "cli/check/text/check_page.h"
#include "report/diagnosis_text.h"

static void add_passing(struct text *out, const struct file_verdict *verdict)
{
    const char *gap = "";
    bool specialised = verdict->kind == VERDICT_SPECIALISED;
    if (specialised && verdict->misfits > verdict->driver_misfits) {
        text_printf(out, "%zu of %zu units do not fit and seem meant for other GPUs",
                    verdict->misfits - verdict->driver_misfits, verdict->units);
        gap = "; ";
    }
    if (specialised && verdict->driver_misfits) {
        text_printf(out,
                    "%sthe driver cannot load %zu of %zu units, which fail if the file picks them",
                    gap, verdict->driver_misfits, verdict->units);
        gap = "; ";
    }
    if (verdict->needs_jit) {
        text_printf(out, "%sthrough PTX, which the driver compiles at first use", gap);
        gap = "; ";
    }
    if (!verdict->certain)
        text_printf(out, "%sprobably: only recent CUDA releases accept it for this GPU", gap);
}

static void add_verdict(struct text *out, const struct check_row *row)
{
    const struct file_verdict *verdict = &row->verdict;
    switch (verdict->kind) {
    case VERDICT_NO_CODE:
        text_add(out, "no CUDA kernels were found in it");
        break;
    case VERDICT_OK:
    case VERDICT_SPECIALISED:
        add_passing(out, verdict);
        break;
    case VERDICT_UNKNOWN:
        text_add(out, "its code is Tile IR, for link-time optimisation, or of a kind or release "
                      "that is not known");
        break;
    case VERDICT_PARTIAL:
        text_printf(out, "%zu of %zu units do not fit, and their kernels will fail",
                    verdict->misfits, verdict->units);
        break;
    case VERDICT_LIKELY_FAIL:
        if (verdict->is_sparse)
            text_printf(out,
                        "this GPU gets under a tenth of the kernels that another gets; %zu of %zu "
                        "units do not fit",
                        verdict->misfits, verdict->units);
        else if (verdict->misfits < verdict->units)
            text_printf(out, "its main code does not fit; %zu of %zu units do or may",
                        verdict->units - verdict->misfits, verdict->units);
        else
            text_add(out, "nothing fits, by a rule that is in doubt");
        break;
    case VERDICT_FAIL:
        text_add(out, "none of its kernels can be loaded");
        break;
    case VERDICT_UNREADABLE:
    case VERDICT_DAMAGED:
        if (row->file->why)
            text_add_safe(out, row->file->why);
        else if (row->diagnosis.image && row->diagnosis.image->damage)
            text_printf(out, "the image for this GPU is damaged: %s", row->diagnosis.image->damage);
        else
            text_add(out, row->diagnosis.unit->damage);
        break;
    }
}

void check_row_remark(struct text *out, const struct check_row *row)
{
    enum cause outside = row->machine_fault.cause;
    if (outside == CAUSE_FILE_MISSING)
        text_add(out, "it is not there");
    else if (outside != CAUSE_NONE && outside == row->diagnosis.cause)
        text_add(out, row->has_code ? "the fault lies outside its device code"
                                    : "it has no device code");
    else
        add_verdict(out, row);
    if (outside != row->diagnosis.cause && outside && outside != CAUSE_RUNTIME_MISSING) {
        text_add(out, "; also, ");
        diagnosis_summary(out, &row->machine_fault);
    }
    for (size_t i = 0; i < row->missing.count; i++)
        text_printf_safe(out, "%s%s", i ? ", " : "; it cannot start without ",
                         row->missing.items[i]);
}
