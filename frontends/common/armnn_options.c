#include "armnn_options.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A value's spelling, in any case, and what it becomes. A list ends with a NULL word. */
typedef struct synonym {
    const char *word, *meaning;
} synonym;

static const synonym booleans[] = {{"true", "true"}, {"false", "false"}, {"1", "true"}, {"0", "false"}, {0}};
static const synonym precisions[] = {{"true", "fp16"}, {"false", "fp32"}, {"1", "fp16"}, {"0", "fp32"}, {0}};
static const synonym tuning_levels[] = {{"0", ""}, {"1", ""}, {"2", ""}, {"3", ""}, {0}};
static const synonym severities[] = {
    {"trace", "debug"},
    {"debug", "debug"},
    {"info", "info"},
    {"warning", "warning"},
    {"error", "error"},
    {"fatal", "error"},
    {0},
};
static const synonym backends[] = {
    {"CpuAcc", "cpu"},
    {"GpuAcc", "opencl"},
    {"CpuRef", "reference"},
    {"cpu", "cpu"},
    {"opencl", "opencl"},
    {"reference", "reference"},
    {0},
};

typedef enum value_kind { WORD, NUMBER, TEXT, CACHE_FILE, BACKENDS } value_kind;

static const struct armnn_option {
    const char *name;
    const char *counterpart;
    value_kind kind;
    const synonym *words;
} table[] = {
    {"backends", "backends", BACKENDS, backends},
    {"logging-severity", "log_level", WORD, severities},
    {"number-of-threads", "threads", NUMBER, NULL},
    {"enable-fast-math", "winograd", WORD, booleans},
    {"reduce-fp32-to-fp16", "precision", WORD, precisions},
    {"gpu-tuning-file", "cache_dir", CACHE_FILE, NULL},
    {"cached-network-filepath", "cache_dir", CACHE_FILE, NULL},
    {ARMNN_NO_FALLBACK, ARMNN_NO_FALLBACK, WORD, booleans},
    {"infer-output-shape", NULL, WORD, booleans},
    {"allow-expanded-dims", NULL, WORD, booleans},
    {"memory-import", NULL, WORD, booleans},
    {"debug-data", NULL, WORD, booleans},
    {"gpu-tuning-level", NULL, WORD, tuning_levels},
    {"gpu-mlgo-tuning-file", NULL, TEXT, NULL},
    {"save-cached-network", NULL, WORD, booleans},
    {"gpu-kernel-profiling-enabled", NULL, WORD, booleans},
    {"gpu-enable-profiling", NULL, TEXT, NULL},
    {"enable-internal-profiling", NULL, TEXT, NULL},
    {"internal-profiling-detail", NULL, NUMBER, NULL},
    {"enable-external-profiling", NULL, WORD, booleans},
    {"timeline-profiling", NULL, WORD, booleans},
    {"file-only-external-profiling", NULL, WORD, booleans},
    {"outgoing-capture-file", NULL, TEXT, NULL},
    {"incoming-capture-file", NULL, TEXT, NULL},
    {"dynamic-backends-path", NULL, TEXT, NULL},
    {"serialize-to-dot", NULL, TEXT, NULL},
    {"counter-capture-period", NULL, NUMBER, NULL},
    {"profiling-file-format", NULL, TEXT, NULL},
};

static const struct armnn_option *find_option(const char *name) {
    for (size_t i = 0; i < COUNT(table); i++)
        if (strcmp(table[i].name, name) == 0)
            return &table[i];
    return NULL;
}

bool is_armnn_option(const char *name) { return find_option(name) != NULL; }

static const synonym *find_word(const synonym *words, const char *word, size_t length) {
    for (; words->word; words++)
        if (strlen(words->word) == length && strncasecmp(words->word, word, length) == 0)
            return words;
    return NULL;
}

static void append_item(char *list, size_t size, const char *separator, const char *item) {
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? separator : "", item);
}

static linnet_status refuse(const struct armnn_option *option, const char *value, const char *complaint,
                            linnet_error *error) {
    char choices[120] = "";
    for (const synonym *s = option->words; s && s->word; s++)
        append_item(choices, sizeof choices, ", ", s->word);
    snprintf(error->message, sizeof error->message, "option %s: '%.100s' %s%s", option->name, value, complaint,
             choices);
    return error->status = LINNET_BAD_ARGUMENT;
}

/* Like Arm NN, it skips a backend that it does not know as long as another is left. */
static bool translate_backends(const char *list, armnn_setting *setting) {
    bool gpu_acc = false;
    for (size_t length; list += strspn(list, ", "), (length = strcspn(list, ", ")) > 0; list += length) {
        const synonym *backend = find_word(backends, list, length);
        if (!backend)
            snprintf(setting->warning, sizeof setting->warning, "the backend '%.*s' is unknown, and is skipped",
                     length < 100 ? (int)length : 100, list);
        else if (!strstr(setting->value, backend->meaning))
            append_item(setting->value, sizeof setting->value, ",", backend->meaning);
        gpu_acc |= backend && strcmp(backend->word, "GpuAcc") == 0;
    }
    /* What GpuAcc could not run went to TFLite's optimized kernels, so it must not land on reference code here. */
    if (gpu_acc && strcmp(setting->value, "opencl") == 0)
        append_item(setting->value, sizeof setting->value, ",", "cpu");
    return *setting->value;
}

linnet_status translate_armnn_option(const char *name, const char *value, armnn_setting *setting, linnet_error *error) {
    const struct armnn_option *option = find_option(name);
    if (!option) {
        snprintf(error->message, sizeof error->message, "Arm NN has no option '%.100s'", name);
        return error->status = LINNET_BAD_ARGUMENT;
    }
    *setting = (armnn_setting){.name = option->counterpart};
    if (!option->counterpart)
        snprintf(setting->warning, sizeof setting->warning, "Arm NN's option %s has no effect in Linnet", name);
    if (option->kind == BACKENDS)
        return translate_backends(value, setting) ? LINNET_OK : refuse(option, value, "names none of ", error);
    if (option->kind == NUMBER && (!*value || value[strspn(value, "0123456789")]))
        return refuse(option, value, "is not a whole number", error);
    if (option->kind == WORD) {
        const synonym *word = find_word(option->words, value, strlen(value));
        if (!word)
            return refuse(option, value, "is not one of ", error);
        value = word->meaning;
    }
    /* Linnet's cache is a folder. It goes beside Arm NN's file, which stays as it is. */
    const char *suffix = option->kind == CACHE_FILE && *value ? ".linnet" : "";
    if ((size_t)snprintf(setting->value, sizeof setting->value, "%s%s", value, suffix) >= sizeof setting->value)
        return refuse(option, value, "is too long", error);
    return LINNET_OK;
}
