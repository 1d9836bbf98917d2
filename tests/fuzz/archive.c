/* What the project reads around libarchive: gzip, nesting, image layers and their manifests. */
#include "probe/cli/input/archive.h"
#include "probe/cli/input/listing.h"
#include "tests/fuzz/fuzz.h"

enum {
    BLOCK = 512,
    SUM = 148,
    SUM_SIZE = 8,
    MAGIC = 257,
};

/* Without this, no change to a name, a size or a link would get past libarchive. */
__attribute__((no_sanitize("coverage"))) static void mend_tar_sums(uint8_t *bytes, size_t size)
{
    for (uint8_t *header = bytes; size >= BLOCK; header += BLOCK, size -= BLOCK) {
        if (memcmp(header + MAGIC, "ustar", strlen("ustar")) != 0)
            continue;
        memset(header + SUM, ' ', SUM_SIZE);
        unsigned sum = 0;
        for (size_t i = 0; i < BLOCK; i++)
            sum += header[i];
        snprintf((char *)header + SUM, SUM_SIZE, "%06o", sum);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = memcpy(must(malloc(size)), bytes, size);
    mend_tar_sums(copy, size);
    struct source source = source_of_memory(copy, size);
    struct examiner examiner = listing_examiner(&(bool){false});
    struct finding *archive = finding_create("k-1.0-py3-none-any.whl", ORIGIN_NAMED);
    struct finding *findings = bundle_read(archive, &source, &examiner, NULL, NULL);
    for (struct finding *next; findings; findings = next) {
        next = findings->next;
        assert(findings->result || findings->why);
        touch_string(finding_name(findings));
        finding_destroy(findings, &examiner);
    }
    assert(!archive->trouble == !archive->why);
    finding_destroy(archive, &examiner);
    free(copy);
    return 0;
}
