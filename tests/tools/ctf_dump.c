/* Prints a trace as libbabeltrace2 decodes it, one JSON array an event. It shares no code with us.
 */
#include <babeltrace2/babeltrace.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void dump(const bt_field *field);

static void dump_string(const char *text)
{
    putchar('"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            printf("\\u%04x", *text);
        else
            putchar(*text);
    }
    putchar('"');
}

static void dump_struct(const bt_field *field)
{
    const bt_field_class *class = bt_field_borrow_class_const(field);

    putchar('{');
    for (uint64_t i = 0; i < bt_field_class_structure_get_member_count(class); i++) {
        printf("%s\"%s\":", i ? "," : "",
               bt_field_class_structure_member_get_name(
                   bt_field_class_structure_borrow_member_by_index_const(class, i)));
        dump(bt_field_structure_borrow_member_field_by_index_const(field, i));
    }
    putchar('}');
}

static void dump(const bt_field *field)
{
    bt_field_class_type type = field ? bt_field_get_class_type(field) : 0;

    if (!field) {
        fputs("{}", stdout);
    } else if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER)) {
        printf("%" PRIu64, bt_field_integer_unsigned_get_value(field));
    } else if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER)) {
        printf("%" PRId64, bt_field_integer_signed_get_value(field));
    } else if (type == BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL) {
        printf("%.9g", bt_field_real_single_precision_get_value(field));
    } else if (type == BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL) {
        printf("%.17g", bt_field_real_double_precision_get_value(field));
    } else if (type == BT_FIELD_CLASS_TYPE_STRING) {
        /* In 2.0.4 an empty string still shows the text of an earlier event. */
        dump_string(bt_field_string_get_length(field) ? bt_field_string_get_value(field) : "");
    } else if (type == BT_FIELD_CLASS_TYPE_STRUCTURE) {
        dump_struct(field);
    } else {
        putchar('[');
        for (uint64_t i = 0; i < bt_field_array_get_length(field); i++) {
            fputs(i ? "," : "", stdout);
            dump(bt_field_array_borrow_element_field_by_index_const(field, i));
        }
        putchar(']');
    }
}

static void dump_event(const bt_message *message)
{
    static const char *const identity[] = {"pid", "tid", "rank"};
    const bt_event *event = bt_message_event_borrow_event_const(message);
    const bt_clock_snapshot *time = bt_message_event_borrow_default_clock_snapshot_const(message);
    const bt_field *context =
        bt_packet_borrow_context_field_const(bt_event_borrow_packet_const(event));
    int64_t ns = 0;

    bt_clock_snapshot_get_ns_from_origin(time, &ns);
    putchar('[');
    for (int i = 0; i < 3; i++) {
        dump(bt_field_structure_borrow_member_field_by_name_const(context, identity[i]));
        putchar(',');
    }
    printf("%" PRIu64 ",\"%s\",%" PRId64 ",", bt_clock_snapshot_get_value(time),
           bt_event_class_get_name(bt_event_borrow_class_const(event)), ns);
    dump(bt_event_borrow_payload_field_const(event));
    puts("]");
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
                                                                  void *unused)
{
    bt_message_array_const messages;
    uint64_t count;
    bt_message_iterator_next_status status = bt_message_iterator_next(iterator, &messages, &count);

    (void)unused;
    for (uint64_t i = 0; status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK && i < count; i++) {
        if (bt_message_get_type(messages[i]) == BT_MESSAGE_TYPE_EVENT)
            dump_event(messages[i]);
        bt_message_put_ref(messages[i]);
    }
    return (bt_graph_simple_sink_component_consume_func_status)status;
}

static void require(int status)
{
    if (status != 0)
        exit(1);
}

/* Takes one host's folder. */
int main(int argc, char **argv)
{
    bt_graph *graph = bt_graph_create(0);
    bt_value *parameters = bt_value_map_create(), *inputs;
    const bt_component_source *source;
    const bt_plugin *plugin;

    require(argc != 2);
    require(bt_plugin_find("ctf", BT_FALSE, BT_FALSE, BT_TRUE, BT_FALSE, BT_FALSE, &plugin));
    require(bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs));
    require(bt_value_array_append_string_element(inputs, argv[1]));
    require(bt_graph_add_source_component(
        graph, bt_plugin_borrow_source_component_class_by_name_const(plugin, "fs"), "source",
        parameters, BT_LOGGING_LEVEL_ERROR, &source));

    uint64_t streams = bt_component_source_get_output_port_count(source);
    for (uint64_t i = 0; i < streams; i++) {
        const bt_component_sink *sink;
        char name[32];

        snprintf(name, sizeof name, "%" PRIu64, i);
        require(bt_graph_add_simple_sink_component(graph, name, NULL, consume, NULL, NULL, &sink));
        require(bt_graph_connect_ports(
            graph, bt_component_source_borrow_output_port_by_index_const(source, i),
            bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL));
    }
    return streams && bt_graph_run(graph) != BT_GRAPH_RUN_STATUS_OK;
}
