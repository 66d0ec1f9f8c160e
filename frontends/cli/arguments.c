#include "cli.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

enum { MAX_RUNS = 10000000, FIRST_FLAG = 256 };

typedef enum flag_id {
    LABELS,
    OUTPUT_DIR,
    RUNS,
    PROFILE,
    MEAN,
    STD,
    RESIZE,
    SIGNATURE,
    BACKENDS,
    THREADS,
    OPTION,
    JSON,
    HELP
} flag_id;

static const struct flag {
    const char *name, *value;
    const char *only_for; /* A subcommand, or NULL for all. */
    const char *help;
} flags[] = {
    [LABELS] = {"labels", "FILE", "run", "class names, one a line (default: those packed in the model)"},
    [OUTPUT_DIR] = {"output-dir", "DIR", "run", "write the outputs to DIR/out0.npy, DIR/out1.npy, ..."},
    [RUNS] = {"runs", "N", "bench", "time N runs (default: as many as take about two seconds)"},
    [PROFILE] = {"profile", NULL, "bench", "also give each step's time, work and share of the peak"},
    [MEAN] = {"mean", "M[,M,M]", NULL, "a picture's values, 0 to 255, become (value - M) / S"},
    [STD] = {"std", "S[,S,S]", NULL, "(default for both: the model's metadata)"},
    [RESIZE] = {"resize", NULL, NULL, "give each input the shape of its picture or .npy file"},
    [SIGNATURE] = {"signature", "KEY", NULL, "the signature to run (default: the first subgraph)"},
    [BACKENDS] = {"backends", "LIST", NULL, "backends in order of preference, such as cpu,reference"},
    [THREADS] = {"threads", "N", NULL, "threads to compute on"},
    [OPTION] = {"option", "NAME=VALUE", NULL, "set one of the library's options, listed below"},
    [JSON] = {"json", NULL, NULL, "print the result as JSON"},
    [HELP] = {"help", NULL, NULL, "print this help"},
};

static const struct command {
    const char *name;
    void (*function)(const arguments *);
    const char *help;
} commands[] = {
    {"run", run_command, "Runs a model once and summarizes its outputs."},
    {"bench", bench_command, "Measures a model's load time, latency and peak memory."},
};

static void print_overview(FILE *stream) {
    fputs("Usage: linnet COMMAND MODEL [INPUT...] [OPTION...]\n       linnet --version\n\nCommands:\n", stream);
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(stream, "  %-7s%s\n", commands[i].name, commands[i].help);
    fputs("\n'linnet COMMAND --help' lists a command's options.\n", stream);
}

static bool applies(const struct flag *flag, const struct command *command) {
    return !flag->only_for || strcmp(flag->only_for, command->name) == 0;
}

static void print_help(const struct command *command) {
    printf("Usage: linnet %s MODEL [[NAME=]FILE...] [OPTION...]\n\n%s\n"
           "Each FILE fills an input, in order or by NAME. It is a picture (PNG, JPEG, BMP, GIF, PNM), a .npy\n"
           "file, or the tensor's raw bytes. Inputs without a file are zeros.\n\nOptions:\n",
           command->name, command->help);
    for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++)
        if (applies(flag, command))
            printf("  --%s %-*s%s\n", flag->name, 19 - (int)strlen(flag->name), flag->value ? flag->value : "",
                   flag->help);
    puts("\nThe library's options:");
    for (size_t i = 0; i < linnet_option_count(); i++) {
        const linnet_option_info *option = linnet_option_at(i);
        printf("  %s (%s, default \"%s\")\n      %s\n", option->name, option->type, option->default_value,
               option->help);
    }
    puts("\nExit status: 0 for success, 1 for a bad model or input, 2 for bad usage.");
}

static void set_option(const arguments *args, const char *name, const char *value) {
    linnet_error error;
    if (linnet_options_set(args->options, name, value, &error) != LINNET_OK)
        fail_usage("%s", error.message);
}

static void set_named_option(const arguments *args, char *setting) {
    char *equals = strchr(setting, '=');
    if (!equals)
        fail_usage("--option takes NAME=VALUE, not '%s'", setting);
    *equals = '\0';
    set_option(args, setting, equals + 1);
}

static channel_values parse_channels(flag_id flag, const char *text) {
    channel_values result = {0};
    for (const char *at = text; result.count < MAX_CHANNELS;) {
        char *end;
        float value = strtof(at, &end);
        if (end == at || (*end && *end != ',') || !isfinite(value))
            break;
        if (flag == STD && value == 0)
            fail_usage("--std must not be zero");
        result.values[result.count++] = value;
        if (!*end)
            return result;
        at = end + 1;
    }
    fail_usage("--%s takes a number, or one for each channel joined by commas, not '%s'", flags[flag].name, text);
}

static size_t parse_runs(const char *text) {
    char *end;
    long runs = strtol(text, &end, 10);
    if (*end || runs < 1 || runs > MAX_RUNS)
        fail_usage("--runs takes a whole number from 1 to %d, not '%s'", MAX_RUNS, text);
    return (size_t)runs;
}

static void apply_flag(arguments *args, flag_id flag, char *value) {
    switch (flag) {
    case LABELS: args->labels = value; break;
    case OUTPUT_DIR: args->output_dir = value; break;
    case RUNS: args->runs = parse_runs(value); break;
    case PROFILE: args->profile = true; break;
    case MEAN: args->mean = parse_channels(flag, value); break;
    case STD: args->std = parse_channels(flag, value); break;
    case RESIZE: args->resize = true; break;
    case SIGNATURE: args->signature = value; break;
    case BACKENDS:
    case THREADS: set_option(args, flags[flag].name, value); break;
    case OPTION: set_named_option(args, value); break;
    case JSON: args->json = true; break;
    case HELP: args->command = NULL; break;
    }
}

static void add_operand(arguments *args, char *word) {
    if (args->model)
        args->inputs[args->input_count++] = word;
    else
        args->model = word;
}

/* `words` starts at the subcommand's name. */
static void parse_flags(arguments *args, const struct command *command, int count, char **words) {
    struct option table[COUNT(flags) + 1] = {0};
    for (size_t i = 0, used = 0; i < COUNT(flags); i++)
        if (applies(&flags[i], command))
            table[used++] = (struct option){flags[i].name, flags[i].value ? required_argument : no_argument, NULL,
                                            FIRST_FLAG + (int)i};
    /* The "-" returns operands in place, as 1, whatever POSIXLY_CORRECT says; the ":" leaves the messages to us. */
    for (int found; args->command && (found = getopt_long(count, words, "-:h", table, NULL)) != -1;) {
        if (found == 1)
            add_operand(args, optarg);
        else if (found == ':')
            fail_usage("%s needs a value", words[optind - 1]);
        else if (found == '?' && optopt > 0 && optopt < FIRST_FLAG)
            fail_usage("'linnet %s' has no option -%c", command->name, optopt);
        else if (found == '?')
            fail_usage("'linnet %s' has no option %s", command->name, words[optind - 1]);
        else
            apply_flag(args, found == 'h' ? HELP : (flag_id)(found - FIRST_FLAG), optarg);
    }
    while (optind < count)
        add_operand(args, words[optind++]);
}

static void log_message(void *user, linnet_log_level level, const char *message) {
    (void)user;
    note("%s%s", level == LINNET_LOG_WARNING ? "warning: " : "", message);
}

arguments parse_arguments(int count, char **words) {
    arguments args = {0};
    if (count < 2) {
        print_overview(stderr);
        exit(EXIT_BAD_USAGE);
    }
    if (strcmp(words[1], "--version") == 0) {
        printf("linnet %s\n", linnet_version());
        return args;
    }
    if (strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0) {
        print_overview(stdout);
        return args;
    }
    const struct command *command = commands;
    while (strcmp(command->name, words[1]) != 0)
        if (++command == commands + COUNT(commands))
            fail_usage("there is no command '%s'", words[1]);

    linnet_error error;
    if (linnet_options_create(&args.options, &error) != LINNET_OK)
        fail("%s", error.message);
    linnet_options_set_log(args.options, log_message, NULL);
    args.command = command->function;
    args.inputs = (char **)allocate((size_t)count, sizeof *args.inputs);
    parse_flags(&args, command, count - 1, words + 1);
    if (!args.command)
        print_help(command);
    else if (!args.model)
        fail_usage("'linnet %s' needs a model", command->name);
    if (args.profile)
        set_option(&args, "profile", "true");
    return args;
}
