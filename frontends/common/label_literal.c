#include "label_literal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "unicode.h"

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

char *find_label_literal(char *text) {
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

const char *read_label_literal(label_list *labels, size_t *numbers, char *text) {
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

bool is_label_map(char *text) {
    text = skip_space(text);
    if (strncmp(text, "item", strlen("item")) != 0)
        return false;
    text += strlen("item");
    return take(&text, '{');
}
