#include "base/array.h"
#include "base/json.h"
#include "cli/fix/fix.h"

/* Writes `words`, and then the strings of `more`. Either may be NULL. */
static void put_words(struct text *out, const char *key, const struct words *words,
                      const json_t *more)
{
    json_open(out, key, '[');
    for (size_t i = 0; words && i < words->count; i++)
        json_put_string(out, NULL, words->items[i]);
    for (size_t i = 0; i < json_array_size(more); i++)
        json_put_string(out, NULL, json_text_at(more, i));
    json_close(out, ']');
}

static void put_command(struct text *out, const struct fix_answer *answer, const json_t *plan)
{
    AUTO(text) command = {0};
    if (plan == answer->plan)
        describe_plan_command(&command, answer);
    else if (!json_flag_of(plan, "edits"))
        describe_plan_steps(&command, &answer->project, plan);
    json_put_text(out, "command", &command);
}

static void put_solution(struct text *out, const struct fix_answer *answer,
                         const struct solution *solution, bool verified)
{
    put_words(out, "install", NULL, json_object_get(solution->plan, "install"));
    put_words(out, "uninstall", NULL, json_object_get(solution->plan, "uninstall"));
    put_command(out, answer, solution->plan);
    json_put_bool(out, "verified", verified && solution->is_judged);
    put_words(out, "brings", &solution->brings, NULL);
    put_words(out, "notes", &solution->notes, json_object_get(solution->plan, "notes"));
}

static void put_candidates(struct text *out, const struct fault *fault)
{
    AUTO(words) examined = {0};
    AUTO(text) obstacle = {0};
    json_open(out, "releases", '[');
    EACH_ITEM(const struct candidate, it, fault->candidates, fault->candidate_count) {
        json_open(out, NULL, '{');
        json_put_string(out, "package", it->package->name);
        json_put_string(out, "version", it->package->version);
        json_put_string(out, "result", package_fit_name(&it->fit));
        json_put_bool(out, "remembered", !it->downloaded);
        describe_obstacle(&obstacle, it);
        json_put_text(out, "note", &obstacle);
        json_close(out, '}');
        if (it->downloaded)
            words_add(&examined, "%s==%s", it->package->name, it->package->version);
    }
    json_close(out, ']');
    put_words(out, "examined", &examined, NULL);
}

static void put_fault(struct text *out, const struct fix_answer *answer, const struct fault *fault)
{
    json_open(out, NULL, '{');
    json_put_string(out, "package", fault->name);
    json_put_string(out, "installed", *fault->version ? fault->version : NULL);
    json_put_string(out, "cause", cause_name(fault->fit.cause));
    put_words(out, "also", &fault->also, NULL);
    put_solution(out, answer, fault->solution_count ? fault->solutions : &(struct solution){0},
                 answer->verified);
    json_open(out, "alternatives", '[');
    for (size_t i = 1; i < fault->solution_count; i++) {
        json_open(out, NULL, '{');
        put_solution(out, answer, &fault->solutions[i],
                     answer->verified && answer->fault_count == 1);
        json_close(out, '}');
    }
    json_close(out, ']');
    put_candidates(out, fault);
    json_put_string(out, "conflict", fault->conflict);
    json_put_string(out, "source_build", fault->source_build);
    json_put_string(out, "trouble", fault->trouble);
    json_close(out, '}');
}

void fix_json(struct text *out, const struct fix_answer *answer, bool applied)
{
    json_begin_document(out);
    json_open(out, "fixes", '[');
    EACH_ITEM(const struct fault, fault, answer->faults, answer->fault_count)
        put_fault(out, answer, fault);
    json_close(out, ']');
    put_command(out, answer, answer->plan);
    json_put_number(out, "downloaded", (long long)answer->project.downloaded);
    json_put_string(out, "project", *answer->project.path ? answer->project.path : NULL);
    put_words(out, "diff", NULL, json_object_get(answer->plan, "diff"));
    json_put_bool(out, "verified", answer->verified);
    put_words(out, "doubts", &answer->doubts, NULL);
    put_words(out, "notes", &answer->notes, answer->resolution ? answer->resolution->notes : NULL);
    put_words(out, "rebuilds", &answer->rebuilds, NULL);
    json_put_bool(out, "applied", applied);
    json_end_document(out);
}
