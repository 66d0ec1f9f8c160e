/* linnet bench --against: which steps changed since an earlier report.
 *
 * The two may have fused the nodes differently, so steps are compared in groups: the smallest sets of nodes that both
 * compute in whole steps. A step that only moves data goes with the one after it. */
#include "base/console.h"
#include "base/files.h"
#include "base/json.h"
#include "base/macros.h"
#include "base/scope.h"
#include "base/subgraphs.h"
#include "base/text.h"
#include "common/unicode.h"
#include "profile/profile.h"

#include <math.h>
#include <stdlib.h>

/* A change is named if it is this much of the group's time, in the median and in the best run, and not a trifle. */
static const double least_change = 0.1, least_share_of_run = 0.002, least_ms = 0.0005;

static bool is_name(const json_t *value, const char *name) {
    return json_equal(value, json_temporary(json_name(name)));
}

json_t *load_earlier_report(const char *path, const job *self) {
    file source = read_file(path);
    const char *text = defer(free, decode_text(source.data, source.size));
    json_error_t error = {.text = "it is not text"};
    json_t *report = json_temporary(text ? json_loads(text, 0, &error) : NULL);
    if (!report)
        fail("cannot read %s as JSON: %s", path, error.text);
    if (number_at(report, "format_version") > BENCH_FORMAT_VERSION)
        fail("%s was written by a later version of linnet", path);
    if (!json_is_array(at(report, "steps")) || !(number_at(report, "median_ms") > 0))
        fail("%s is not what 'linnet bench --json' prints: it has no steps or no time", path);
    EACH(step, at(report, "steps"))
        EACH(number, at(step, "nodes")) {
            json_int_t subgraph = json_integer_value(at(step, "subgraph")), index = json_integer_value(number);
            const linnet_node *node = linnet_model_node(self->model, (size_t)subgraph, (size_t)index);
            const json_t *op = json_array_get(at(step, "ops"), number_index);
            const char *name = node ? node_name(self->model, (size_t)subgraph, (size_t)index) : "missing";
            if (!node || !(is_name(op, name) || is_name(op, node->op)))
                fail("%s is of another model: its node %s is %s, and here that is %s", path, value_text(number),
                     value_text(op), name);
        }
    return report;
}

typedef struct group {
    struct group *merged_into;
    double median_ms[2], min_ms[2]; /* Earlier, and now. */
    json_t *kernels[2];
    json_t *description;
} group;

typedef struct grouping {
    json_t *by_node; /* From "subgraph:node" to a place in `groups`. */
    group *groups;
    size_t count;
} grouping;

static group *group_of(grouping *self, const json_t *step, const json_t *node) {
    const char *key = format_text("%s:%s", value_text(at(step, "subgraph")), value_text(node));
    if (!at(self->by_node, key))
        put(self->by_node, key, json_size(self->count++));
    group *found = &self->groups[json_integer_value(at(self->by_node, key))];
    while (found->merged_into)
        found = found->merged_into;
    return found;
}

static void merge_nodes(grouping *self, const json_t *steps) {
    EACH(step, steps)
        EACH(node, at(step, "nodes")) {
            group *first = group_of(self, step, json_array_get(at(step, "nodes"), 0)),
                  *own = group_of(self, step, node);
            own->merged_into = own == first ? NULL : first;
        }
}

static bool add_once(json_t *set, json_t *value) {
    EACH(member, set)
        if (json_equal(member, value))
            return false;
    return json_array_append(set, value) == 0;
}

static void add_step(group *self, const json_t *step, int when) {
    if (!self->description) {
        self->description = json_temporary(
            json_pack("{s:I, s:[], s:[]}", "subgraph", json_integer_value(at(step, "subgraph")), "nodes", "ops"));
        self->kernels[0] = json_temporary(json_array());
        self->kernels[1] = json_temporary(json_array());
    }
    self->median_ms[when] += number_at(step, "median_ms");
    self->min_ms[when] += number_at(step, at(step, "min_ms") ? "min_ms" : "median_ms");
    add_once(self->kernels[when], at(step, "kernel"));
    EACH(node, at(step, "nodes"))
        if (add_once(at(self->description, "nodes"), node))
            json_array_append(at(self->description, "ops"), json_array_get(at(step, "ops"), node_index));
}

static void add_times(grouping *self, const json_t *steps, int when) {
    size_t count = json_array_size(steps), waiting = 0;
    group *owner = NULL;
    for (size_t i = 0; i < count; i++) {
        const json_t *step = json_array_get(steps, i), *node = json_array_get(at(step, "nodes"), 0);
        owner = node ? group_of(self, step, node) : owner;
        while (owner && (node || i + 1 == count) && waiting <= i)
            add_step(owner, json_array_get(steps, waiting++), when);
    }
}

static double growth(const group *self) { return self->median_ms[1] - self->median_ms[0]; }

static int larger_change_first(const void *left, const void *right) {
    double a = fabs(growth(left)), b = fabs(growth(right));
    return (a < b) - (a > b);
}

static bool is_clear(const group *self, double run_ms) {
    int slow = growth(self) > 0, fast = !slow;
    return fabs(growth(self)) >= fmax(least_ms, least_share_of_run * run_ms) &&
           self->median_ms[slow] > self->median_ms[fast] * (1 + least_change) &&
           self->min_ms[slow] > self->min_ms[fast] * (1 + least_change);
}

static json_t *describe_change(const group *self) {
    json_t *entry = json_incref(self->description);
    put(entry, "old_ms", json_measure(self->median_ms[0]));
    put(entry, "new_ms", json_measure(self->median_ms[1]));
    json_object_set(entry, "old_kernels", self->kernels[0]);
    json_object_set(entry, "new_kernels", self->kernels[1]);
    return entry;
}

static size_t count_nodes(const json_t *steps) {
    size_t count = 0;
    EACH(step, steps)
        count += json_array_size(at(step, "nodes"));
    return count;
}

void add_changes(json_t *report, const json_t *earlier, const char *path) {
    static const char *const settings[] = {"signature", "backends", "isa", "precision", "threads", "input_shapes"};
    for (size_t i = 0; i < COUNT(settings); i++) {
        const json_t *then = at(earlier, settings[i]), *now = at(report, settings[i]);
        if (then && !json_equal(then, now))
            note("%s has %s %s, and this run has %s", path, settings[i], json_is_null(then) ? "none" : value_text(then),
                 json_is_null(now) ? "none" : value_text(now));
    }
    const json_t *steps[] = {at(earlier, "steps"), at(report, "steps")};
    grouping sets = {json_temporary(json_object()),
                     temporary(count_nodes(steps[0]) + count_nodes(steps[1]), sizeof(group)), 0};
    for (int when = 0; when < 2; when++)
        merge_nodes(&sets, steps[when]);
    for (int when = 0; when < 2; when++)
        add_times(&sets, steps[when], when);
    qsort(sets.groups, sets.count, sizeof(group), larger_change_first);

    json_t *slower = json_array(), *faster = json_array();
    double old_ms = number_at(earlier, "median_ms"), new_ms = number_at(report, "median_ms");
    for (const group *each = sets.groups; each < sets.groups + sets.count; each++)
        if (each->description && is_clear(each, fmin(old_ms, new_ms)))
            append(growth(each) > 0 ? slower : faster, describe_change(each));
    put(report, "against",
        json_pack("{s:o, s:f, s:o, s:o, s:o}", "file", json_name(path), "median_ms", old_ms, "ratio",
                  json_measure(new_ms / old_ms), "slower", slower, "faster", faster));
}

static void print_list(const json_t *list, const char *word, size_t most) {
    size_t count = json_array_size(list);
    if (!count) {
        print_line("no step got %s", word);
        return;
    }
    print_line("%zu step%s got %s:", count, plural(count), word);
    print_line("  %10s %10s %8s  nodes", "before", "now", "ratio");
    for (size_t i = 0; i < count && i < most; i++) {
        const json_t *entry = json_array_get(list, i), *then = at(entry, "old_kernels"),
                     *now = at(entry, "new_kernels");
        double old_ms = number_at(entry, "old_ms"), new_ms = number_at(entry, "new_ms");
        print_part("  %10s %10s %8s  %s", time_text(old_ms), time_text(new_ms),
                   old_ms > 0 ? format_text("%.2f", new_ms / old_ms) : "new", nodes_text(entry));
        if (json_equal(then, now))
            print_line(" (%s)", list_text(now));
        else
            print_line(" (%s; was %s)", json_array_size(now) ? list_text(now) : "no step",
                       json_array_size(then) ? list_text(then) : "no step");
    }
    if (count > most)
        print_line("  and %zu more, which --json lists", count - most);
}

void print_changes(const json_t *changes) {
    enum { MOST_FASTER = 5 };
    print_line("%s", "");
    print_line("against %s: the median is %.2f times the %s that it was", text_at(changes, "file"),
               number_at(changes, "ratio"), time_text(number_at(changes, "median_ms")));
    print_list(at(changes, "slower"), "slower", SIZE_MAX);
    print_list(at(changes, "faster"), "faster", MOST_FASTER);
}
