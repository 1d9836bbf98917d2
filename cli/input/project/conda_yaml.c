#include "cli/input/project/conda_yaml.h"

#include "cli/common/alloc.h"

#include <yaml.h>

static json_t *json_of_node(const yaml_node_t *node)
{
    const char *kind = node->type == YAML_MAPPING_NODE ? "mapping" : "sequence";
    json_t *value = NULL;
    if (node->type == YAML_SCALAR_NODE) {
        kind = "scalar";
        value = json_stringn((const char *)node->data.scalar.value, node->data.scalar.length);
    } else if (node->type == YAML_SEQUENCE_NODE) {
        value = json_array();
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            json_array_append_new(value, json_integer(*item));
    } else {
        value = json_array();
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             pair < node->data.mapping.pairs.top; pair++) {
            json_array_append_new(value, json_integer(pair->key));
            json_array_append_new(value, json_integer(pair->value));
        }
    }
    return or_exit(json_pack("[soII]", kind, value, (json_int_t)node->start_mark.index,
                             (json_int_t)node->end_mark.index));
}

json_t *yaml_nodes_of(const char *text, size_t size)
{
    yaml_parser_t parser;
    yaml_document_t document;
    json_t *answer;
    if (!yaml_parser_initialize(&parser))
        exit_out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    if (yaml_parser_load(&parser, &document)) {
        json_t *nodes = json_array();
        for (const yaml_node_t *node = document.nodes.start; node < document.nodes.top; node++)
            json_array_append_new(nodes, json_of_node(node));
        answer = json_pack("{so}", "nodes", nodes);
        yaml_document_delete(&document);
    } else {
        answer = json_pack("{sssI}", "problem", parser.problem ?: "out of memory", "line",
                           (json_int_t)parser.problem_mark.line + 1);
    }
    yaml_parser_delete(&parser);
    return or_exit(answer);
}
