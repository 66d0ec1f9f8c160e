#include "labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "unicode.h"

enum { MAX_CLASS = 1000000 };

static bool is_quote(char c) { return c == '"' || c == '\''; }

/* From a list of names, each with its number beside it, to one in order of class. */
static const char *place_by_number(label_list *labels, const size_t *numbers) {
    size_t count = 0;
    for (size_t i = 0; i < labels->count; i++)
        count = labels->names[i] && numbers[i] >= count ? numbers[i] + 1 : count;
    const char **names = (const char **)calloc(count + 1, sizeof *names), *problem = names ? NULL : "out of memory";
    for (size_t i = 0; !problem && i < labels->count; i++) {
        if (labels->names[i] && names[numbers[i]])
            problem = "it gives a class's number twice";
        else if (labels->names[i])
            names[numbers[i]] = labels->names[i];
    }
    free((void *)labels->names);
    *labels = (label_list){names ? count : 0, names, true, labels->text};
    return problem;
}

/* ---- One name a line ---- */

static char *trim(char *text) {
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && (end[-1] == ' ' || end[-1] == '\t');)
        *--end = '\0';
    return text;
}

/* A spreadsheet quotes a name that holds a comma, and doubles the quotes in it. */
static char *unquote(char *name) {
    size_t length = strlen(name);
    if (length < 2 || name[0] != '"' || name[length - 1] != '"')
        return name;
    for (size_t i = 1; i < length - 1; i++)
        if (name[i] == '"' && (++i == length - 1 || name[i] != '"'))
            return name;
    char *to = name;
    for (size_t i = 1; i < length - 1; i += name[i] == '"' ? 2 : 1)
        *to++ = name[i];
    *to = '\0';
    return name;
}

/* Where the name starts in a line like "3  cat", "3: cat", "3,cat" or "3 - cat"; NULL for any other line. */
static const char *after_number(const char *line, size_t *number, bool *punctuated) {
    const char *digits = line + (*line == '"'), *end = digits + strspn(digits, "0123456789");
    if (end == digits || (*line == '"' && *end++ != '"'))
        return NULL;
    *number = strtoul(digits, NULL, 10);
    if (strncmp(end, ".0", 2) == 0 && end[2] && strchr(",;\t", end[2])) /* As pandas writes a column of floats. */
        end += 2;
    const char *name = end + strspn(end, " ");
    *punctuated = *name && (strchr("\t:,;|=", *name) || (strchr(".)-", *name) && (name[1] == ' ' || name[1] == '\t')));
    name += *punctuated;
    name += strspn(name, " \t");
    return name > end && (*name || *punctuated) && *number <= MAX_CLASS ? name : NULL;
}

static bool is_empty_row(const char *line) { return !line || !line[strspn(line, ",;\t ")]; }

/* The line from which on all have a number, or else SIZE_MAX. Names can begin with a number too ("1 star", "2 stars"),
 * so blanks alone do only if there is a class 0. Lines above are headings only if class 0 or 1 follows, and more. */
static size_t first_numbered(const label_list *lines) {
    size_t first = SIZE_MAX, first_number = 0, count = 0, number;
    bool all_punctuated = true, has_zero = false, has_heading = false, punctuated;
    for (size_t i = 0; i < lines->count; i++) {
        if (is_empty_row(lines->names[i]))
            continue;
        if (!after_number(lines->names[i], &number, &punctuated)) {
            if (count)
                return SIZE_MAX;
            has_heading = true;
            continue;
        }
        if (!count++) {
            first = i;
            first_number = number;
        }
        all_punctuated &= punctuated;
        has_zero |= number == 0;
    }
    if (has_heading)
        return all_punctuated && count > 1 && first_number <= 1 ? first : SIZE_MAX;
    return all_punctuated || has_zero ? first : SIZE_MAX;
}

/* Such a file is a table with a broken row, and its lines are no names. */
static bool is_mostly_numbered(const label_list *lines) {
    size_t count = 0, number;
    bool has_zero = false, punctuated;
    for (size_t i = 0; i < lines->count; i++)
        if (lines->names[i] && after_number(lines->names[i], &number, &punctuated) && punctuated) {
            has_zero |= number == 0;
            count++;
        }
    return has_zero && 2 * count > lines->count;
}

/* The separator in a line like "cat,3"; NULL for any other line, such as "over 1,000". */
static char *before_number(const char *line, size_t *number) {
    const char *end = line + strlen(line), *digits = end;
    while (digits > line && isdigit((unsigned char)digits[-1]))
        digits--;
    *number = strtoul(digits, NULL, 10);
    bool is_plain = digits < end && (*digits != '0' || digits + 1 == end) && *number <= MAX_CLASS;
    return is_plain && digits > line + 1 && strchr(",;\t", digits[-1]) ? (char *)digits - 1 : NULL;
}

/* False, and with nothing cut, unless every line but a heading ends in a number, and one of those is 0. */
static bool cut_last_numbers(const label_list *lines, size_t *numbers) {
    size_t count = 0;
    bool has_zero = false;
    for (size_t i = 0; i < lines->count; i++) {
        bool numbered = lines->names[i] && before_number(lines->names[i], &numbers[i]);
        if (i && lines->names[i] && !numbered)
            return false;
        has_zero |= numbered && numbers[i] == 0;
        count += numbered;
    }
    if (!has_zero || count < 2)
        return false;
    for (size_t i = 0; i < lines->count; i++) {
        char *separator = lines->names[i] ? before_number(lines->names[i], &numbers[i]) : NULL;
        if (separator)
            *separator = '\0';
        else
            lines->names[i] = NULL;
    }
    return true;
}

/* A spreadsheet pads rows with empty cells, and the lines of a list in source code end in commas. */
static void drop_trailing_separators(const label_list *lines) {
    size_t ended = 0;
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->names[i];
        bool has_separator = line && strchr(",;", line[strlen(line) - 1]);
        if (line && !has_separator && i + 1 < lines->count)
            return;
        ended += has_separator;
    }
    for (size_t i = 0; ended > 1 && i < lines->count; i++) {
        char *line = (char *)lines->names[i];
        for (size_t length = line ? strlen(line) : 0; length && strchr(",; \t", line[length - 1]);)
            line[--length] = '\0';
        lines->names[i] = line && *line ? line : NULL;
    }
}

/* Python's quotes are part of a name, unless all names have quotes. */
static void drop_quotes(const label_list *labels) {
    bool all_quoted = true;
    for (size_t i = 0; i < labels->count; i++) {
        const char *name = labels->names[i];
        all_quoted &= !name || (is_quote(*name) && name[1] && name[strlen(name) - 1] == *name);
    }
    for (size_t i = 0; i < labels->count; i++) {
        char *name = (char *)labels->names[i];
        if (name && all_quoted && *name == '\'')
            name[strlen(name) - 1] = '\0';
        if (name)
            name = all_quoted && *name == '\'' ? name + 1 : unquote(name);
        labels->names[i] = name && *name ? name : NULL;
    }
}

/* Behind a heading such as "index,mid,display_name", the name is one cell of several. */
static const char *choose_cell(char *cells, const char *heading) {
    const char *title = strcasestr(heading, "name") ? strcasestr(heading, "name") : strcasestr(heading, "label");
    const char *first = strpbrk(heading, ",;\t");
    if (!title || !first || title < first || !strchr(first + 1, *first))
        return cells;
    size_t column = 0;
    for (const char *c = first + 1; c < title; c++)
        column += *c == *first;
    bool is_last = !strchr(title, *first), quoted = false;
    for (char *c = cells; *c && (column || !is_last); c++) {
        quoted ^= *c == '"';
        if (quoted || *c != *first)
            continue;
        *c = '\0';
        if (!column--)
            break;
        cells = c + 1;
    }
    return trim(cells);
}

/* Drops the headings above line `first`, and leaves only the name of each line from there on. */
static void cut_first_numbers(const label_list *lines, size_t first, size_t *numbers) {
    const char *heading = "";
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->names[i];
        lines->names[i] = NULL;
        if (is_empty_row(line))
            continue;
        if (i < first)
            heading = line;
        else
            lines->names[i] = choose_cell((char *)after_number(line, &numbers[i], &(bool){0}), heading);
    }
}

static const char *read_lines(label_list *labels, size_t *numbers) {
    char *rest = labels->text;
    for (size_t i = 0; rest; i++) {
        const char *line = trim(strsep(&rest, "\n"));
        labels->names[i] = *line ? line : NULL;
        labels->count = *line ? i + 1 : labels->count;
    }
    drop_trailing_separators(labels);
    while (labels->count && !labels->names[labels->count - 1])
        labels->count--;
    size_t first = first_numbered(labels);
    bool numbered = first < labels->count;
    if (numbered)
        cut_first_numbers(labels, first, numbers);
    else if (is_mostly_numbered(labels))
        return "most of its lines begin with a class's number, but some do not";
    const char *problem = numbered || cut_last_numbers(labels, numbers) ? place_by_number(labels, numbers) : NULL;
    drop_quotes(labels);
    return problem;
}

/* ---- A list or a dictionary in Python or JSON ---- */

/* Passes over blanks, line ends and comments. */
static char *skip_space(char *text) {
    while (*(text += strspn(text, " \t\n")) == '#' || strncmp(text, "//", 2) == 0)
        text += strcspn(text, "\n");
    return text;
}

static bool take(char **text, char wanted) {
    *text = skip_space(*text);
    bool found = **text == wanted;
    *text += found;
    return found;
}

/* Its opening bracket, perhaps behind "labels =" or "names:"; NULL for lines such as "[PAD]". */
static char *find_literal(char *text) {
    char *start = text = skip_space(text);
    while (isalnum((unsigned char)*text) || *text == '_')
        text++;
    if (text > start && !take(&text, '=') && !take(&text, ':'))
        return NULL;
    text = skip_space(text);
    if (!*text || !strchr("[({", *text))
        return NULL;
    const char *first = skip_space(text + 1);
    if (is_quote(*first))
        return first[1] != '\n' ? text : NULL;
    size_t digits = strspn(first, "0123456789");
    return *text == '{' && digits && first[digits + strspn(first + digits, " ")] == ':' ? text : NULL;
}

static bool read_hex(char **text, size_t digits, unsigned long *code) {
    char copy[sizeof "0010FFFF"] = "";
    if (strspn(*text, "0123456789abcdefABCDEF") < digits)
        return false;
    *code = strtoul(memcpy(copy, *text, digits), NULL, 16);
    *text += digits;
    return true;
}

/* The character that the text behind a backslash stands for; 0 if it is malformed. */
static unsigned long read_escape(char **text) {
    enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATES = 0x400, LAST_CHARACTER = 0x10FFFF };
    char letter = **text;
    *text += letter != '\0';
    static const char letters[] = "ntr\\'\"/", meanings[] = "\n\t\r\\'\"/";
    const char *simple = strchr(letters, letter);
    if (letter != 'x' && letter != 'u' && letter != 'U')
        return simple ? (unsigned char)meanings[simple - letters] : 0;
    unsigned long code, low;
    if (!read_hex(text, letter == 'x' ? 2 : letter == 'u' ? 4 : 8, &code) || code > LAST_CHARACTER)
        return 0;
    if (code - HIGH_SURROGATE >= SURROGATES)
        return code;
    if (!take(text, '\\') || !take(text, 'u') || !read_hex(text, 4, &low) || low - LOW_SURROGATE >= SURROGATES)
        return 0;
    return 0x10000 + (code - HIGH_SURROGATE) * SURROGATES + (low - LOW_SURROGATE);
}

/* Decodes it in place, since no escape is shorter than its character. NULL if there is no well-formed string. */
static const char *read_string(char **text) {
    char *start = *text = skip_space(*text), *to = start, quote = *start;
    if (!is_quote(quote))
        return NULL;
    for (++*text; **text != quote;) {
        if (!**text || **text == '\n')
            return NULL;
        char c = *(*text)++;
        unsigned long code = c == '\\' ? read_escape(text) : 0;
        if (c != '\\')
            *to++ = c;
        else if (code)
            to += encode_utf8((uint32_t)code, to);
        else
            return NULL;
    }
    ++*text;
    *to = '\0';
    return start;
}

static bool read_number(char **text, size_t *number) {
    *text = skip_space(*text);
    return isdigit((unsigned char)**text) && (*number = strtoul(*text, text, 10)) <= MAX_CLASS;
}

/* A string, or the last of a list of them, as in Keras's ["n01440764", "tench"]. */
static const char *read_name(char **text) {
    if (!take(text, '['))
        return read_string(text);
    const char *name = read_string(text);
    while (name && take(text, ','))
        name = read_string(text);
    return take(text, ']') ? name : NULL;
}

/* 3: 'cat', "3": "cat" or 'cat': 3. */
static const char *read_pair(char **text, size_t *number) {
    if (!is_quote(*skip_space(*text)))
        return read_number(text, number) && take(text, ':') ? read_name(text) : NULL;
    char *key = (char *)read_string(text);
    if (!key || !take(text, ':'))
        return NULL;
    if (isdigit((unsigned char)*skip_space(*text)))
        return read_number(text, number) ? key : NULL;
    return read_number(&key, number) && !*key ? read_name(text) : NULL;
}

static const char *read_literal(label_list *labels, size_t *numbers, char *text) {
    static const char malformed[] = "it begins like a list or a dictionary in Python or JSON, but is cut off, or holds "
                                    "something else than names in quotes and their numbers";
    char closing = *text == '{' ? '}' : *text == '[' ? ']' : ')';
    text++;
    for (bool more = true; !take(&text, closing); more = take(&text, ',')) {
        const char *name = !more            ? NULL
                           : closing == '}' ? read_pair(&text, &numbers[labels->count])
                                            : read_string(&text);
        if (!name)
            return malformed;
        labels->names[labels->count++] = name;
    }
    take(&text, ';');
    if (*skip_space(text))
        return malformed;
    const char *problem = closing == '}' ? place_by_number(labels, numbers) : NULL;
    for (size_t i = 0; i < labels->count; i++)
        labels->names[i] = labels->names[i] && *labels->names[i] ? labels->names[i] : NULL;
    return problem;
}

static bool is_label_map(char *text) {
    text = skip_space(text);
    if (strncmp(text, "item", strlen("item")) != 0)
        return false;
    text += strlen("item");
    return take(&text, '{');
}

const char *parse_labels(const void *data, size_t size, label_list *labels) {
    *labels = (label_list){.text = decode_text(data, size)};
    if (!labels->text)
        return "it is not text in UTF-8, or in UTF-16 with a byte-order mark";
    if (is_label_map(labels->text))
        return "it is a label map in protobuf's text format; write one name a line";
    if (strncmp(labels->text, "```", 3) == 0)
        return "it begins with Markdown's ```; remove those lines";
    char *literal = find_literal(labels->text);
    size_t most = 1;
    for (const char *at = labels->text; *at; at++)
        most += *at == (literal ? ',' : '\n');
    labels->names = (const char **)calloc(most, sizeof *labels->names);
    size_t *numbers = calloc(most, sizeof *numbers);
    const char *problem = !labels->names || !numbers ? "out of memory"
                          : literal                  ? read_literal(labels, numbers, literal)
                                                     : read_lines(labels, numbers);
    free(numbers);
    return problem || labels->count ? problem : "it holds no labels";
}

void free_labels(label_list *labels) {
    free((void *)labels->names);
    free(labels->text);
    *labels = (label_list){0};
}

/* ---- Fitting a list to a model ---- */

/* "???" is how TensorFlow's detection models write it. */
static bool starts_with_background(const label_list *labels) {
    const char *name = labels->count ? labels->names[0] : NULL;
    if (!name)
        return false;
    name += strspn(name, "_");
    size_t length = strlen("background");
    return strcmp(name, "???") == 0 ||
           (strncasecmp(name, "background", length) == 0 && !name[length + strspn(name + length, "_")]);
}

const char *const *fit_labels(const label_list *labels, size_t classes) {
    if (labels->count == classes)
        return labels->names;
    return labels->count == classes + 1 && starts_with_background(labels) ? labels->names + 1 : NULL;
}

const char *const *fit_detector_labels(const label_list *labels, size_t *count) {
    if (!*count) /* Detectors have no class for the background, though their lists often do. */
        *count = labels->count - starts_with_background(labels);
    return fit_labels(labels, *count);
}

const linnet_blob *packed_labels(const linnet_model *model, size_t output) {
    size_t outputs = linnet_model_find_signature(model, NULL)->output_count, candidates = 0;
    for (size_t i = 0; i < outputs; i++)
        if (linnet_model_output_labels(model, i))
            return linnet_model_output_labels(model, output);
    const linnet_blob *found = NULL;
    for (size_t i = 0; i < linnet_model_file_count(model); i++)
        if (strcasestr(linnet_model_file(model, i)->name, "label")) {
            found = linnet_model_file(model, i);
            candidates++;
        }
    return candidates == 1 ? found : NULL;
}
