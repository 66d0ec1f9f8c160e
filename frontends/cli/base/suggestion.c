#include "base/suggestion.h"

#include "base/scope.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 64 };

/* Edits that turn one word into the other, in any case, where swapping two neighbours is one. */
static size_t edit_distance(const char *a, const char *b) {
    size_t rows = strnlen(a, LONGEST_NAME), columns = strnlen(b, LONGEST_NAME);
    unsigned char cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best = cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
                best = cost[i - 1][j] + 1 < best ? cost[i - 1][j] + 1 : best;
                best = cost[i][j - 1] + 1 < best ? cost[i][j - 1] + 1 : best;
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] && cost[i - 2][j - 2] + 1 < best)
                best = cost[i - 2][j - 2] + 1;
            cost[i][j] = (unsigned char)best;
        }
    return cost[rows][columns];
}

const char *suggestion(const char *word, const char *prefix, const char *const *names, size_t count) {
    const char *nearest = NULL;
    size_t length = strlen(word), least = length / 3 + 1;
    for (size_t i = 0; i < count; i++) {
        size_t shared = strnlen(names[i], length), distance = edit_distance(word, names[i]);
        if (distance > 1 && shared >= 3 && strncmp(word, names[i], shared) == 0)
            distance = 1;
        if (distance < least) {
            least = distance;
            nearest = names[i];
        }
    }
    return nearest ? format_text(" Did you mean '%s%s'?", prefix, nearest) : "";
}
