#include "profile/html.h"

#include "base/scope.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

const char *html(const char *text) {
    const char *shown = escaped(text ? text : "");
    char *safe = temporary(strlen(shown) + 1, sizeof "&#00;"), *end = safe;
    for (; *shown; shown++)
        end += sprintf(end, strchr("<>&'\"", *shown) ? "&#%d;" : "%c", *shown);
    return safe;
}
