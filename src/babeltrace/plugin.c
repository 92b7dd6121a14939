/*
 * The sinks. Each gathers its messages into a temporary trace, and then runs the command of its
 * name on that, with its parameters as the options.
 */
#include "babeltrace/conversion.h"
#include "cli/command.h"

#include <inttypes.h>
#include <stdio.h>

struct sink {
    const struct ht_command *command;
    HT_VECTOR(char *) words;
    char *folder;
    bt_message_iterator *iterator;
    struct ht_conversion conversion;
    bool converting;
};

HT_REGISTRY(commands);

#define COMPLAIN(self, ...)                                                                        \
    (void)BT_CURRENT_THREAD_ERROR_APPEND_CAUSE_FROM_COMPONENT(                                     \
        bt_self_component_sink_as_self_component(self), __VA_ARGS__)

static struct sink *sink_of(bt_self_component_sink *self)
{
    return bt_self_component_get_data(bt_self_component_sink_as_self_component(self));
}

/* Returns false if the value is of no kind that an option has. */
static bool add_option(struct sink *sink, const char *name, const bt_value *value)
{
    if (bt_value_is_string(value))
        HT_PUSH(sink->words, ht_format("--%s=%s", name, bt_value_string_get(value)));
    else if (bt_value_is_signed_integer(value))
        HT_PUSH(sink->words, ht_format("--%s=%" PRId64, name, bt_value_integer_signed_get(value)));
    else if (bt_value_is_unsigned_integer(value))
        HT_PUSH(sink->words,
                ht_format("--%s=%" PRIu64, name, bt_value_integer_unsigned_get(value)));
    else if (!bt_value_is_bool(value))
        return false;
    else if (bt_value_bool_get(value))
        HT_PUSH(sink->words, ht_format("--%s", name));
    return true;
}

/* Checked now, so that a slip does not show only after the whole trace has been read. */
static bool take_parameters(bt_self_component_sink *self, const bt_value *parameters)
{
    struct sink *sink = sink_of(self);
    char known[512] = "";
    uint64_t taken = 0;

    for (size_t i = 0; i < sink->command->option_count; i++) {
        const char *name = sink->command->options[i].name;
        const bt_value *value = bt_value_map_borrow_entry_value_const(parameters, name);

        taken += value && add_option(sink, name, value);
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "", name);
    }
    if (taken < bt_value_map_get_size(parameters))
        COMPLAIN(self, "The parameters are %s; each is text, an integer or a boolean.", known);
    return taken == bt_value_map_get_size(parameters);
}

static void finalize(bt_self_component_sink *self)
{
    struct sink *sink = sink_of(self);

    if (sink->converting)
        ht_conversion_finish(&sink->conversion);
    if (sink->folder)
        ht_remove_tree(sink->folder);
    HT_EACH (word, sink->words)
        free(*word);
    bt_message_iterator_put_ref(sink->iterator);
    free(sink->words.items);
    free(sink->folder);
    free(sink);
}

static bool make_folder(bt_self_component_sink *self)
{
    const char *base = getenv("TMPDIR");
    char path[PATH_MAX];

    if (!mkdtemp(ht_path(path, "%s/hetrace-XXXXXX", base && base[0] ? base : "/tmp"))) {
        COMPLAIN(self, "Cannot make %s: %s", path, strerror(errno));
        return false;
    }
    sink_of(self)->folder = ht_format("%s", path);
    return true;
}

static bt_component_class_initialize_method_status
initialize(bt_self_component_sink *self, bt_self_component_sink_configuration *configuration,
           const bt_value *parameters, void *data)
{
    bt_self_component *component = bt_self_component_sink_as_self_component(self);
    const char *name = bt_component_class_get_name(
        bt_component_borrow_class_const(bt_self_component_as_component(component)));
    struct sink *sink = ht_zalloc(sizeof *sink);
    const struct ht_command *command;

    (void)configuration, (void)data;
    bt_self_component_set_data(component, sink);
    HT_EACH_REGISTERED (command, commands) {
        if (strcmp(command->name, name) == 0)
            sink->command = command;
    }
    if (!sink->command || !take_parameters(self, parameters) || !make_folder(self) ||
        bt_self_component_sink_add_input_port(self, "in", NULL, NULL)) {
        finalize(self);
        return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
    }
    ht_conversion_open(&sink->conversion, sink->folder);
    sink->converting = true;
    return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

static bt_component_class_sink_graph_is_configured_method_status
configured(bt_self_component_sink *self)
{
    return (bt_component_class_sink_graph_is_configured_method_status)
        bt_message_iterator_create_from_sink_component(
            self, bt_self_component_sink_borrow_input_port_by_index(self, 0),
            &sink_of(self)->iterator);
}

static bt_component_class_sink_consume_method_status consume(bt_self_component_sink *self)
{
    struct sink *sink = sink_of(self);
    bt_message_iterator_next_status next = ht_conversion_consume(&sink->conversion, sink->iterator);

    if (next != BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
        return (bt_component_class_sink_consume_method_status)next;
    sink->converting = false;
    HT_PUSH(sink->words, ht_format("%s", sink->folder));
    HT_PUSH(sink->words, NULL);

    int status = ht_conversion_finish(&sink->conversion)
                     ? ht_command_run(sink->command, sink->words.items)
                     : HT_EXIT_USAGE;
    if (!status)
        return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_END;
    COMPLAIN(self, "%s %s.", sink->command->name,
             status == HT_EXIT_USAGE ? "failed; its message is above" : "found errors");
    return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_ERROR;
}

/* clang-format off */
#define SINK(name, description)                                                                    \
    BT_PLUGIN_SINK_COMPONENT_CLASS(name, consume);                                                 \
    BT_PLUGIN_SINK_COMPONENT_CLASS_DESCRIPTION(name, description);                                 \
    BT_PLUGIN_SINK_COMPONENT_CLASS_HELP(name,                                                      \
        "Its parameters are the options that `hetrace " #name " --help` lists.");                  \
    BT_PLUGIN_SINK_COMPONENT_CLASS_INITIALIZE_METHOD(name, initialize);                            \
    BT_PLUGIN_SINK_COMPONENT_CLASS_GRAPH_IS_CONFIGURED_METHOD(name, configured);                   \
    BT_PLUGIN_SINK_COMPONENT_CLASS_FINALIZE_METHOD(name, finalize)
/* clang-format on */

/* libbabeltrace2 finds the plugin by the symbols that these define. */
#pragma GCC visibility push(default)
BT_PLUGIN_MODULE();
BT_PLUGIN(hetrace);
BT_PLUGIN_DESCRIPTION("hetrace's analyses, for its own traces, LTTng's and THAPI's");
BT_PLUGIN_LICENSE("MIT");
SINK(tally, "Show where the time and the bytes went.");
SINK(print, "List every call with its arguments.");
SINK(timeline, "Write a timeline for Perfetto or Chrome.");
SINK(validate, "Check how the program used its APIs.");
#pragma GCC visibility pop
