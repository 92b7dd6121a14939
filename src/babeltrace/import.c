/* Reading CTF folders with libbabeltrace2, one at a time, so that few files are open at once. */
#include "babeltrace/conversion.h"
#include "reader/lttng.h"
#include "session/text.h"
#include "util/report.h"

#include <sys/stat.h>
#include <unistd.h>

struct metadata_packet {
    uint32_t magic;
    uint8_t uuid[16];
    uint32_t checksum, content_bits, packet_bits;
    uint8_t schemes[3], major, minor;
} HT_PACKED;

/* Leaves the text alone. Returns false if the packets make no sense. */
static bool unpack_metadata(char *text, size_t size)
{
    struct metadata_packet packet;
    size_t length = 0;

    for (size_t at = 0; at + sizeof packet <= size; at += packet.packet_bits / 8) {
        memcpy(&packet, text + at, sizeof packet);

        size_t content = packet.content_bits / 8;
        if (packet.magic != HT_METADATA_PACKET_MAGIC || content < sizeof packet ||
            packet.packet_bits < packet.content_bits || content > size - at)
            return false;
        memmove(text + length, text + at + sizeof packet, content - sizeof packet);
        length += content - sizeof packet;
    }
    text[length] = '\0';
    return true;
}

static void link_stream(const char *folder, const char *name, void *shadow)
{
    char target[PATH_MAX], link[PATH_MAX];

    if (strcmp(name, "metadata") != 0 && realpath(ht_path(link, "%s/%s", folder, name), target))
        HT_SYS(symlinkat, target, AT_FDCWD, ht_path(link, "%s/%s", (char *)shadow, name));
}

/*
 * THAPI declares a struct's bytes as text, which libbabeltrace2 ends at the first zero. So it is
 * shown the streams with metadata in which they are bytes. Returns the folder to read.
 */
static const char *shadow_thapi(const char *folder, char *text, char *shadow)
{
    static const char as_text[] = "encoding = UTF8;", as_bytes[] = "encoding = none;";
    char path[PATH_MAX];

    if (strstr(text, "_val_length ]") && strstr(text, "\"" HT_THAPI_PREFIX) &&
        ht_mkdir(shadow) == 0) {
        for (char *at = text; (at = strstr(at, as_text)); at++) {
            size_t line = strcspn(at, "\n");

            if (memmem(at, line, "_val_length ]", strlen("_val_length ]")))
                memcpy(at, as_bytes, sizeof as_bytes - 1);
        }
        ht_list(folder, link_stream, shadow);
        if (ht_write_file(ht_path(path, "%s/metadata", shadow), text, strlen(text), 0) == 0)
            folder = shadow;
    }
    return folder;
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
                                                                  void *conversion)
{
    return (bt_graph_simple_sink_component_consume_func_status)ht_conversion_consume(conversion,
                                                                                     iterator);
}

struct plugins {
    const bt_plugin *ctf, *utils;
};

static bool connect_all(bt_graph *graph, const bt_component_source *source,
                        const bt_component_filter *muxer, const bt_component_sink *sink)
{
    for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++) {
        if (bt_graph_connect_ports(
                graph, bt_component_source_borrow_output_port_by_index_const(source, i),
                bt_component_filter_borrow_input_port_by_index_const(muxer, i), NULL))
            return false;
    }
    return !bt_graph_connect_ports(
        graph, bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
        bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL);
}

/* Returns why not, for the caller to free; or NULL. */
static char *read_folder(struct ht_conversion *conversion, const struct plugins *plugins,
                         const char *folder)
{
    bt_graph *graph = bt_graph_create(0);
    bt_value *parameters = bt_value_map_create(), *inputs;
    const bt_component_source *source;
    const bt_component_filter *muxer;
    const bt_component_sink *sink;
    bool read =
        graph && parameters &&
        !bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs) &&
        !bt_value_array_append_string_element(inputs, folder) &&
        !bt_graph_add_source_component(
            graph, bt_plugin_borrow_source_component_class_by_name_const(plugins->ctf, "fs"),
            "source", parameters, BT_LOGGING_LEVEL_NONE, &source) &&
        !bt_graph_add_filter_component(
            graph, bt_plugin_borrow_filter_component_class_by_name_const(plugins->utils, "muxer"),
            "muxer", NULL, BT_LOGGING_LEVEL_NONE, &muxer) &&
        !bt_graph_add_simple_sink_component(graph, "sink", NULL, consume, NULL, conversion,
                                            &sink) &&
        connect_all(graph, source, muxer, sink) && bt_graph_run(graph) == BT_GRAPH_RUN_STATUS_OK;
    char *problem = read ? NULL : ht_babeltrace_error();

    bt_value_put_ref(parameters);
    bt_graph_put_ref(graph);

    /* Streams that never ended must not be taken for later ones at the same address. */
    ht_dict_free(&conversion->sources);
    return problem;
}

/* libbabeltrace2 2.0.4 never returns from metadata that ends inside a packet. */
static char *check_and_read(struct ht_conversion *conversion, const struct plugins *plugins,
                            const char *folder, char *shadow)
{
    size_t size;
    char *text = ht_trace_read_metadata(folder, &size);
    bool in_packets = text && size >= sizeof(uint32_t) &&
                      memcmp(text, &(uint32_t){HT_METADATA_PACKET_MAGIC}, sizeof(uint32_t)) == 0;
    char *problem = !text || (in_packets && !unpack_metadata(text, size))
                        ? ht_format("its metadata is cut off or damaged")
                        : read_folder(conversion, plugins, shadow_thapi(folder, text, shadow));

    free(text);
    return problem;
}

static void note_stream(const char *folder, const char *name, void *found)
{
    (void)folder;
    *(bool *)found |= ht_starts_with(name, "stream-");
}

/* A host of ours counts, with its warnings, even if LTTng has all its events. */
static bool needs_reading(struct ht_conversion *conversion, const char *folder)
{
    char path[PATH_MAX];
    bool has_streams = false;

    if (!ht_exists(ht_path(path, "%s/" HT_SESSION_FILE, folder)) || !realpath(folder, path))
        return true;
    ht_conversion_host(conversion, "", path);
    ht_list(folder, note_stream, &has_streams);
    return has_streams;
}

static bool find_plugin(const char *name, const bt_plugin **plugin)
{
    if (bt_plugin_find(name, BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, plugin) ==
        BT_PLUGIN_FIND_STATUS_OK)
        return true;
    bt_current_thread_clear_error();
    return HT_FAIL("libbabeltrace2 does not find its own plugin '%s'", name);
}

HT_EXPORT ht_babeltrace_import HT_BABELTRACE_ENTRY;

bool HT_BABELTRACE_ENTRY(const ht_paths *folders, const char *output)
{
    struct plugins plugins = {0};
    struct ht_conversion conversion;
    char shadow[PATH_MAX];
    bool usable = find_plugin("ctf", &plugins.ctf) && find_plugin("utils", &plugins.utils);
    size_t failures = 0;

    ht_conversion_open(&conversion, output);
    ht_path(shadow, "%s/.shadow", output);
    for (size_t i = 0; usable && i < folders->count; i++) {
        const char *folder = folders->items[i];
        char *problem = needs_reading(&conversion, folder)
                            ? check_and_read(&conversion, &plugins, folder, shadow)
                            : NULL;

        if (problem) {
            ht_report("cannot read all of %s: %s", folder, problem);
            failures++;
        }
        free(problem);
        ht_remove_tree(shadow);
    }
    HT_EACH (host, conversion.hosts.values)
        (*(struct ht_source_host **)*host)->page.truncated |= failures > 0;
    usable &= !failures || conversion.hosts.values.count;
    usable &= ht_conversion_finish(&conversion);
    bt_plugin_put_ref(plugins.ctf);
    bt_plugin_put_ref(plugins.utils);
    return usable;
}
