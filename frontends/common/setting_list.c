#include "setting_list.h"

#include <string.h>

static const char blanks[] = " \t\r\n", separators[] = " \t\r\n,";

static char *trimmed(char *text, const char *unwanted) {
    text += strspn(text, unwanted);
    for (char *end = text + strlen(text); end > text && strchr(unwanted, end[-1]);)
        *--end = '\0';
    return text;
}

bool next_setting(char **rest, char mark, const char **name, const char **value) {
    const char stops[] = {',', mark, '\0'};
    char *start = trimmed(*rest, separators), *end = start + strcspn(start, stops),
         *text = *end == mark ? end + 1 : NULL;
    if (!*start)
        return false;
    if (text) {
        *end = '\0';
        for (end = text + strcspn(text, ","); *end && end[1 + strcspn(end + 1, stops)] != mark;)
            end += 1 + strcspn(end + 1, ",");
    }
    *rest = end + (*end != '\0');
    *end = '\0';
    *name = trimmed(start, blanks);
    *value = text ? trimmed(text, separators) : NULL;
    return true;
}
