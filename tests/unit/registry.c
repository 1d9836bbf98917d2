/* The registry, as tables of steps and of what each handle means afterwards. */
#include "shim/track/registry.h"
#include "tests/unit/suite.h"

#include <stdio.h>

/* A letter stands for the address of its own element, so that handles lie close together. */
static const char addresses[128];
#define HANDLE(letter) (&addresses[(int)(letter)])

static const char runtime[1];

/*
 * Steps are separated by spaces. Modules are capitals, symbols are lower case, images are digits.
 *
 *   +A     load module A            rA1    register unit A from image 1
 *   -A     unload A                 !A     fail to unload A
 *   =Axk   in A, x is the kernel named "k"; with no name it is a variable or an alias
 *   <A     begin to unload A        >0 >1  end that, without or with success
 */
static void take_steps(const char *steps)
{
    struct module *leaving = NULL;
    char step[8];
    for (int used; sscanf(steps, "%7s%n", step, &used) == 1; steps += used) {
        const void *handle = HANDLE(step[1]);
        if (*step == '+')
            registry_add_module(handle, NULL, NULL, NULL);
        else if (*step == 'r')
            registry_add_module(handle, HANDLE(step[2]), runtime, NULL);
        else if (*step == '-' || *step == '!')
            registry_end_unload(registry_begin_unload(handle), *step == '-');
        else if (*step == '=')
            registry_add_symbol(handle, HANDLE(step[2]), step[3] ? step + 3 : NULL, true);
        else if (*step == '<')
            leaving = registry_begin_unload(handle);
        else
            registry_end_unload(leaving, step[1] == '1');
    }
}

static char letter_of(const struct module *module)
{
    return (char)((const char *)module->handle - addresses);
}

/* Lists the modules in order, then each symbol's module and name, then each image's modules. */
static char *describe_registry(void)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (const struct module *module = NULL; (module = registry_next_module(module));)
        fputc(letter_of(module), out);
    for (int letter = 'x'; letter <= 'z'; letter++) {
        const struct device_symbol *symbol = registry_symbol(HANDLE(letter));
        if (symbol)
            fprintf(out, " %c=%c%s", letter, letter_of(symbol->module), symbol->name ?: "");
    }
    for (int digit = '1'; digit <= '2'; digit++) {
        const struct module *module = registry_registered_from(HANDLE(digit));
        for (; module; module = module->next_of_image)
            fprintf(out, " %c:%c", digit, letter_of(module));
    }
    fclose(out);
    return text;
}

static const struct {
    const char *name, *steps, *expected;
} cases[] = {
    {"modules keep their order", "+B +A +C", "BAC"},
    {"kernels and variables", "+A =Axk =Ay", "A x=Ak y=A"},
    {"a symbol of an unknown module", "=Axk", ""},
    {"an unload takes only its own symbols", "+A +B =Axk =Byl -A", "B y=Bl"},
    {"an unknown handle is unloaded", "+A -B", "A"},
    {"a refused unload keeps everything", "+A =Axk !A", "A x=Ak"},
    {"a reused module handle starts empty", "+A =Axk +A", "A"},
    {"a reused kernel handle has its new meaning", "+A +B =Axk =Bxl", "AB x=Bl"},
    {"the new meaning outlives the old module", "+A +B =Axk =Bxl -A", "B x=Bl"},
    {"a handle that is reused out of sight is forgotten", "+A =Axk =Bxl", "A"},
    {"a kernel is found through a library's module", "+A =Ax =xyk", "A x=A y=Ak"},
    {"the handle is given out again during the unload", "+A =Axk <A +A =Ayl >1", "A y=Al"},
    {"a refused unload does not displace the new module", "+A =Axk <A +A >0", "A"},
    {"a reused symbol starts afresh", "+A =Axk -A +B =By", "B y=B"},
    {"one image is registered twice", "rA1 rB1 rC2", "ABC 1:B 1:A 2:C"},
    {"the newer registration of an image goes", "rA1 rB1 -B", "A 1:A"},
    {"the older registration of an image goes", "rA1 rB1 -A", "B 1:B"},
    {"a refused unload keeps the image", "rA1 !A", "A 1:A"},
    {"a handle is registered again from another image", "rA1 rA2", "A 2:A"},
};

START_TEST(test_each_handle_has_its_latest_meaning)
{
    take_steps(cases[_i].steps);
    char *found = describe_registry();
    ck_assert_msg(strcmp(found, cases[_i].expected) == 0, "%s: \"%s\", not \"%s\"", cases[_i].name,
                  found, cases[_i].expected);
    ck_assert(!registry_has_gaps());
    free(found);
}
END_TEST

START_TEST(test_only_registered_code_has_a_runtime)
{
    take_steps("rA1 =Axk +B =Byl");
    ck_assert_ptr_eq(registry_runtime_of(HANDLE('A')), runtime);
    ck_assert_ptr_eq(registry_runtime_of(HANDLE('x')), runtime);
    ck_assert_ptr_null(registry_runtime_of(HANDLE('y')));
    ck_assert_ptr_null(registry_runtime_of(HANDLE('z')));
}
END_TEST

static unsigned releases;

static void count_release(struct rescue *rescue)
{
    (void)rescue;
    releases++;
}

START_TEST(test_a_rescue_is_released_once_when_its_module_goes)
{
    struct module *module = registry_add_module(HANDLE('A'), NULL, NULL, NULL);
    module->jit.rescue = (struct rescue *)&releases;
    module->jit.release = count_release;
    take_steps("!A");
    ck_assert_uint_eq(releases, 0);
    take_steps("-A -A");
    ck_assert_uint_eq(releases, 1);
}
END_TEST

START_TEST(test_no_symbol_is_lost_as_the_table_grows)
{
    static char stubs[50000];
    take_steps("+A +B");
    for (size_t i = 0; i < sizeof stubs; i++)
        registry_add_symbol(HANDLE(i % 2 ? 'A' : 'B'), &stubs[i], "k", false);
    take_steps("-B");
    size_t right = 0;
    for (size_t i = 0; i < sizeof stubs; i++)
        right += (registry_symbol(&stubs[i]) != NULL) == i % 2;
    ck_assert_uint_eq(right, sizeof stubs);
}
END_TEST

UNIT_SUITE(registry)
{
    tcase_add_loop_test(tcase, test_each_handle_has_its_latest_meaning, 0,
                        sizeof cases / sizeof *cases);
    tcase_add_test(tcase, test_only_registered_code_has_a_runtime);
    tcase_add_test(tcase, test_a_rescue_is_released_once_when_its_module_goes);
    tcase_add_test(tcase, test_no_symbol_is_lost_as_the_table_grows);
}
