#include "report/cli/answer_text.h"

#include "report/image_text.h"

void describe_answer(struct text *out, const struct device *device, bool fails, bool in_doubt)
{
    text_add(out, fails ? "will not run on " : in_doubt ? "cannot tell for " : "runs on ");
    describe_device(out, device);
}
